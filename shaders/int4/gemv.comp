// y = x @ W.T for few rows of x, where reading W is the cost. A thread multiplies BATCH rows of x
// by ROWS rows of W, over a share of K. A workgroup has TEAMS such sets of rows, and all its other
// threads split K: LANES neighbours in a subgroup, times SPLITS.
#include "int4/quad.glsl"
#include "int4/rows.glsl"
#include "int4/output.glsl"

#define ROWS 4
#define OUTPUTS (TEAMS * ROWS)
#define SPLITS (THREADS / (LANES * TEAMS))

shared float partial[SPLITS][BATCH * OUTPUTS];
float sums[BATCH][ROWS];

// Rows past the end of x repeat the last, and their sums are dropped.
void add_span(Quad quad, index_t m, index_t span) {
#if UNROLLED
    [[unroll]]
#else
    [[dont_unroll]]
#endif
    for (int w = 0; w < 4; ++w) {
        float weights[8][ROWS];
        EACH(i, 8) EACH(r, ROWS) weights[i][r] = weight_at(quad.words[r][w], i, pair_of(quad, r));
        EACH(b, BATCH) {
            float x[8] = load_eight(min(m + b, p.batch - 1), 32 * span + 8 * w);
            EACH(i, 8) EACH(r, ROWS) sums[b][r] += x[i] * weights[i][r];
        }
    }
}

void run(index_t group) {
    uint thread = gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID;
    int lane = int(thread % LANES), team = int(thread / LANES % TEAMS);
    int split = int(thread / (LANES * TEAMS));
    index_t m, n;
    locate_tile(group, BATCH, OUTPUTS, m, n);

    EACH(b, BATCH) EACH(r, ROWS) sums[b][r] = 0.0;
    [[dont_unroll]] for (index_t span = split * LANES + lane; span < span_count(); span += SPLITS * LANES) {
        add_span(load_quad(n + team * ROWS, span), m, span);
    }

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
