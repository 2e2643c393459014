// y = x @ W.T for few rows of x, where reading W is the cost. A thread multiplies BATCH rows of x
// by ROWS rows of W, over a share of K. A workgroup has TEAMS such sets of rows, and all its other
// threads split K: LANES neighbours in a subgroup, times SPLITS.
#include "int4/read.glsl"
#include "int4/rows.glsl"
#include "int4/output.glsl"
#include "math/bits.glsl" float

#define OUTPUTS (TEAMS * ROWS)
#define SPLITS (THREADS / (LANES * TEAMS))
#define EACH(i, count) [[unroll]] for (int i = 0; i < (count); ++i)

shared float partial[SPLITS][BATCH * OUTPUTS];
float sums[BATCH][ROWS];

// One span of each of a thread's rows of W.
struct Block {
    uvec4 words[ROWS];
    vec2 pairs[ROWS];
};

// Rows past the end of W, like those past the end of x, repeat others, and their sums are dropped.
Block load_block(index_t n, index_t span) {
    Block block;
    EACH(r, ROWS) block.words[r] = load_span(min(n + r, p.outputs - 1), span);
    EACH(quad, ROWS / 4) {
        index_t at = coefficient_index(min(n + 4 * quad, (p.outputs - 1) & ~3), span);
#if COEFFICIENT_BYTES == 2
        uvec4 halves = load_words_coefficients(at);
        EACH(r, 4) block.pairs[4 * quad + r] = unpackHalf2x16(halves[r]);
#else
        EACH(i, 2) {
            vec4 two = uintBitsToFloat(load_words_coefficients(at + 4 * i));
            block.pairs[4 * quad + 2 * i] = two.xy;
            block.pairs[4 * quad + 2 * i + 1] = two.zw;
        }
#endif
    }
    return block;
}

void add_decoded(Block block, index_t m, index_t span) {
    EACH(w, 4) {
        float weights[8][ROWS];
        EACH(i, 8) EACH(r, ROWS) weights[i][r] = weight_at(block.words[r][w], i, block.pairs[r]);
        EACH(b, BATCH) {
            float x[8] = load_eight(min(m + b, p.batch - 1), 32 * span + 8 * w);
            EACH(i, 8) EACH(r, ROWS) sums[b][r] += x[i] * weights[i][r];
        }
    }
}

// For one row of x: scale * sum(q x) + offset * sum(x), which saves an instruction in four.
void add_factored(Block block, index_t m, index_t span) {
    float dots[ROWS], total = 0.0;
    EACH(r, ROWS) dots[r] = 0.0;
    EACH(w, 4) {
        float x[8] = load_eight(m, 32 * span + 8 * w);
        EACH(i, 8) total += x[i];
        EACH(i, 8) EACH(r, ROWS) dots[r] += x[i] * level(block.words[r][w], i);
    }
    EACH(r, ROWS) sums[0][r] += dots[r] * block.pairs[r].x + total * block.pairs[r].y;
}

void sum_share(index_t m, index_t n, index_t first, const bool factored) {
    EACH(b, BATCH) EACH(r, ROWS) sums[b][r] = 0.0;
    [[dont_unroll]] for (index_t span = first; span < span_count(); span += SPLITS * LANES) {
        if (factored) add_factored(load_block(n, span), m, span);
        else add_decoded(load_block(n, span), m, span);
    }
}

void run(index_t group) {
    uint thread = gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID;
    int lane = int(thread % LANES), team = int(thread / LANES % TEAMS);
    int split = int(thread / (LANES * TEAMS));
    index_t m, n;
    locate_tile(group, BATCH, OUTPUTS, m, n);

    sum_share(m, n + team * ROWS, split * LANES + lane, FACTORED != 0);
#if FACTORED
    // With an infinity in x, the two factored terms can give NaN where the product has none.
    float total = 0.0;
    EACH(r, ROWS) total += sums[0][r];
    if (!is_finite(total)) sum_share(m, n + team * ROWS, split * LANES + lane, false);
#endif

    EACH(b, BATCH) EACH(r, ROWS) {
        float sum = sums[b][r];
        [[unroll]] for (uint gap = 1; gap < LANES; gap *= 2) sum += subgroupShuffleXor(sum, gap);
        if (lane == 0) partial[split][b * OUTPUTS + team * ROWS + r] = sum;
    }
    barrier();
    for (int i = THREAD; i < BATCH * OUTPUTS; i += THREADS) {
        float sum = 0.0;
        EACH(s, SPLITS) sum += partial[s][i];
        store_sum(m + i / OUTPUTS, n + i % OUTPUTS, sum);
    }
}
