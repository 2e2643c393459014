// y = x @ W.T for a few rows of float16 x, on the matrix units. Each lane decodes its spans of W
// straight into fragments, because passing them through shared memory takes longer than reading
// them. A workgroup makes ROWS x COLUMNS results, and its subgroups take turns along K.
#include "matmul/cooperative.glsl"
#include "int4/columns.glsl"

#define SUBGROUPS (THREADS / SUBGROUP)
#define DOWN (ROWS / M)
#define ACROSS (COLUMNS / N)
// A TEAM of lanes holds each column of a fragment of W, and each lane PAIRS pairs of its terms.
// In a turn a lane decodes one span for each fragment across, which makes STEPS fragments.
#define TEAM (SUBGROUP / N)
#define PAIRS (K / TEAM / 2)
#define STEPS (16 / PAIRS)
#define X_LOADS (4 * ROWS / SUBGROUP)
#define X_PITCH (4 * TEAM + 1)
#define SUM_PITCH (COLUMNS / 4 + 1)
#define SHARE (ROWS * (X_PITCH > SUM_PITCH ? X_PITCH : SUM_PITCH))

#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define Weights coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define LANE int(gl_SubgroupInvocationID)
#define MEMBER int(gl_SubgroupInvocationID % TEAM)
#define OWN_COLUMN int(gl_SubgroupInvocationID / TEAM)
#define OWN_SHARE (int(gl_SubgroupID) * SHARE)

// Each subgroup's x for one turn, and at the end its sums.
shared uvec4 shares[SUBGROUPS * SHARE];
shared uint numbers[K * N / 2];

uvec4 x_runs[X_LOADS][TEAM], spans[ACROSS];
PairBits pairs[ACROSS];
Sums sums[DOWN][ACROSS];

void fetch(int first) {
    REPEAT(j, ACROSS) {
        index_t span = span_of(first + 32 * MEMBER);
        spans[j] = load_span(weight_row(j * N + OWN_COLUMN), span);
        pairs[j] = load_pair_bits(j * N + OWN_COLUMN, span);
    }
    REPEAT(i, X_LOADS) EACH(member, TEAM) {
        int n = i * SUBGROUP + LANE;
        index_t row = min(tile.row + (n >> 2), p.a_lines - 1);
        x_runs[i][member] = load_words_a(row * p.features + 32 * span_of(first + 32 * member) + 8 * (n & 3));
    }
}

// Lays x out in the order of the fragments' terms: the first pair of each member's span, then the
// second, and so on.
void publish(int first) {
    REPEAT(i, X_LOADS) {
        uint ordered[4 * TEAM];
        EACH(member, TEAM) {
            uvec4 run = first + 32 * member < tile.terms ? interleave(x_runs[i][member]) : uvec4(0);
            EACH(pair, 4) ordered[pair * TEAM + member] = run[pair];
        }
        int n = i * SUBGROUP + LANE, at = OWN_SHARE + (n >> 2) * X_PITCH + (n & 3) * TEAM;
        EACH(k, TEAM) shares[at + k] = uvec4(ordered[4 * k], ordered[4 * k + 1], ordered[4 * k + 2], ordered[4 * k + 3]);
    }
}

void multiply() {
    vec2 scaled[ACROSS];
    EACH(j, ACROSS) scaled[j] = decode_pair(pairs[j]) * scale_of(j * N + OWN_COLUMN);
    REPEAT(step, STEPS) {
        coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> x[DOWN];
        EACH(i, DOWN) {
            int at = OWN_SHARE + i * M * X_PITCH + step * (K / 8);
            coopMatLoad(x[i], shares, at, X_PITCH, gl_CooperativeMatrixLayoutRowMajor);
        }
        EACH(j, ACROSS) {
            Weights weights;
            EACH(own, PAIRS) {
                int pair = step * PAIRS + own;
                f16vec2 two = two_weights(spans[j][pair / 4], pair % 4, scaled[j]);
                weights[2 * own] = two.x;
                weights[2 * own + 1] = two.y;
            }
            EACH(i, DOWN) sums[i][j] = coopMatMulAdd(x[i], weights, sums[i][j]);
        }
    }
}

// Vulkan leaves open which lane holds which element, so load a fragment of numbered ones and look.
bool lanes_hold_columns() {
    Weights numbered;
    coopMatLoad(numbered, numbers, 0, K / 2, gl_CooperativeMatrixLayoutColumnMajor);
    bool expected = numbered.length() == 2 * PAIRS;
    EACH(i, 2 * PAIRS) {
        int term = 2 * (i / 2 * TEAM + MEMBER) + i % 2;
        expected = expected && float(numbered[min(i, numbered.length() - 1)]) == float(OWN_COLUMN * K + term);
    }
    return subgroupAll(expected);
}

void store(int m, int column, float sum) {
    if (tile.row + m >= p.a_lines || tile.column + column >= p.outputs) return;
    store_result((tile.row + m) * p.outputs + tile.column + column, finish_column(column, sum));
}

// Slow, but right on a driver that arranges its fragments in another way.
void multiply_plainly() {
    for (int n = THREAD; n < ROWS * COLUMNS; n += THREADS) {
        int m = n / COLUMNS, column = n % COLUMNS;
        index_t row = min(tile.row + m, p.a_lines - 1);
        float sum = 0.0;
        [[dont_unroll]] for (int k = 0; k < tile.terms; ++k) {
            vec2 pair = decode_pair(load_pair_bits(column, k >> 5)) * scale_of(column);
            float weight = weight_at(load_span(weight_row(column), k >> 5)[k >> 3 & 3], k & 7, pair);
            sum += load_a(row * p.features + k) * weight;
        }
        store(m, column, sum);
    }
}

void run(index_t group) {
    find_tile(group);
    const int TURN = 32 * TEAM;
    int own = TURN * int(gl_SubgroupID);
    fetch(own);
    for (int n = THREAD; n < K * N / 2; n += THREADS) numbers[n] = packHalf2x16(vec2(2 * n, 2 * n + 1));
    find_scales();
    if (!lanes_hold_columns()) {
        multiply_plainly();
        return;
    }

    EACH(i, DOWN) EACH(j, ACROSS) sums[i][j] = Sums(0.0);
    [[dont_unroll]] for (int first = 0; first < tile.terms; first += SUBGROUPS * TURN) {
        publish(first + own);
        subgroupBarrier();
        multiply();
        subgroupBarrier();
        if (first + SUBGROUPS * TURN < tile.terms) fetch(first + SUBGROUPS * TURN + own);
    }

    EACH(i, DOWN) EACH(j, ACROSS) {
        int at = OWN_SHARE + i * M * SUM_PITCH + j * N / 4;
        coopMatStore(sums[i][j], shares, at, SUM_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
    for (uint n = THREAD; n < ROWS * COLUMNS / 4; n += THREADS) {
        int m = int(n / (COLUMNS / 4)), four = int(n % (COLUMNS / 4));
        vec4 total = vec4(0);
        REPEAT(i, SUBGROUPS) total += uintBitsToFloat(shares[i * SHARE + m * SUM_PITCH + four]);
        REPEAT(j, 4) store(m, 4 * four + j, total[j]);
    }
}
