// y = x @ W.T for few rows of x, where reading W is the cost. A thread multiplies BATCH rows of x
// by four rows of W, over a share of K. A workgroup has TEAMS such sets of four rows, and all its
// other threads split K: LANES neighbours in a subgroup, times SPLITS.
#include "int4/read.glsl"
#include "int4/rows.glsl"
#include "int4/output.glsl"

#define ROWS 4
#define OUTPUTS (TEAMS * ROWS)
#define SPLITS (THREADS / (LANES * TEAMS))

shared float partial[SPLITS][BATCH * OUTPUTS];

// The scales and offsets of four rows, from a multiple of four on.
vec2[ROWS] load_pairs(index_t n, index_t span) {
    index_t at = coefficient_index(n, span);
    uvec4 words = load_words_coefficients(at);
#if COEFFICIENT_BYTES == 2
    return vec2[ROWS](unpackHalf2x16(words.x), unpackHalf2x16(words.y),
                      unpackHalf2x16(words.z), unpackHalf2x16(words.w));
#else
    vec4 low = uintBitsToFloat(words), high = uintBitsToFloat(load_words_coefficients(at + 4));
    return vec2[ROWS](low.xy, low.zw, high.xy, high.zw);
#endif
}

// Rows past the end of x or W repeat the last, and their sums are dropped.
void add_span(index_t m, index_t n, index_t span, inout vec4 sums[BATCH]) {
    uvec4 words[ROWS];
    [[unroll]] for (int r = 0; r < ROWS; ++r) words[r] = load_span(min(n + r, p.outputs - 1), span);
    vec2 pairs[ROWS] = load_pairs(min(n, (p.outputs - 1) & ~3), span);

    [[unroll]] for (int w = 0; w < 4; ++w) {
        vec4 weights[8];
        [[unroll]] for (int i = 0; i < 8; ++i) {
            [[unroll]] for (int r = 0; r < ROWS; ++r) weights[i][r] = weight_at(words[r][w], i, pairs[r]);
        }
        [[unroll]] for (int b = 0; b < BATCH; ++b) {
            float x[8] = load_eight(min(m + b, p.batch - 1), 32 * span + 8 * w);
            [[unroll]] for (int i = 0; i < 8; ++i) sums[b] += x[i] * weights[i];
        }
    }
}

void run(index_t group) {
    int thread = int(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID);
    int lane = thread % LANES, team = thread / LANES % TEAMS, split = thread / (LANES * TEAMS);
    index_t m, n;
    locate_tile(group, BATCH, OUTPUTS, m, n);

    vec4 sums[BATCH];
    [[unroll]] for (int b = 0; b < BATCH; ++b) sums[b] = vec4(0.0);
    [[dont_unroll]] for (index_t span = split * LANES + lane; span < span_count(); span += SPLITS * LANES)
        add_span(m, n + team * ROWS, span, sums);

    [[unroll]] for (int b = 0; b < BATCH; ++b) {
#if LANES > 1
        [[unroll]] for (uint gap = 1; gap < LANES; gap *= 2) sums[b] += subgroupShuffleXor(sums[b], gap);
#endif
        if (lane != 0) continue;
        [[unroll]] for (int r = 0; r < ROWS; ++r) partial[split][b * OUTPUTS + team * ROWS + r] = sums[b][r];
    }
    barrier();
    for (int i = THREAD; i < BATCH * OUTPUTS; i += THREADS) {
        float sum = 0.0;
        [[unroll]] for (int s = 0; s < SPLITS; ++s) sum += partial[s][i];
        store_sum(m + i / OUTPUTS, n + i % OUTPUTS, sum);
    }
}
