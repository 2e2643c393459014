// y = x @ W.T for an int4 weight and a few rows of x (batched GEMV), which is bound by reading W.
// Each thread multiplies BATCH rows of x by ROWS rows of W, over its share of K.
//
// ROW_SETS  The sets of ROWS rows of W in a workgroup.
// K_LANES   The adjacent lanes that take adjacent blocks (32 weights) of the same rows. SPLITS such
//           sets of lanes divide K further, and add their sums through shared memory.
// UNROLLED  The loop over a block's words is unrolled.
#include "int4/four_rows.glsl"
#include "int4/output.glsl"

#define ROWS 4
#define OUTPUTS (ROW_SETS * ROWS)
#define SPLITS (THREADS / (K_LANES * ROW_SETS))

shared float partial_sums[SPLITS][BATCH * OUTPUTS];
float sums[BATCH][ROWS];

// Adds one block's products for the rows of x from m on. Rows past the end of x repeat the last
// row, and their sums are dropped.
void accumulate_block(FourRows rows, index_t m, index_t block) {
#if UNROLLED
    [[unroll]]
#else
    [[dont_unroll]]
#endif
    for (int w = 0; w < 4; ++w) {
        float weights[8][ROWS];
        EACH(i, 8) EACH(r, ROWS) {
            weights[i][r] = weight_at(rows.words[r][w], i, scale_offset_of(rows, r));
        }
        EACH(b, BATCH) {
            float x[8] = load8_x(min(m + b, p.batch - 1), 32 * block + 8 * w);
            EACH(i, 8) EACH(r, ROWS) sums[b][r] += x[i] * weights[i][r];
        }
    }
}

void run(index_t group) {
    uint thread_index = gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID;
    int k_lane = int(thread_index % K_LANES), row_set = int(thread_index / K_LANES % ROW_SETS);
    int split = int(thread_index / (K_LANES * ROW_SETS));
    index_t m, n;
    locate_tile(group, BATCH, OUTPUTS, m, n);

    EACH(b, BATCH) EACH(r, ROWS) sums[b][r] = 0.0;
    [[dont_unroll]] for (index_t block = split * K_LANES + k_lane; block < block_count();
        block += SPLITS * K_LANES) {
        accumulate_block(load_four_rows(n + row_set * ROWS, block), m, block);
    }

    EACH(b, BATCH) EACH(r, ROWS) {
        float sum = sums[b][r];
        [[unroll]] for (uint xor_mask = 1; xor_mask < K_LANES; xor_mask *= 2) {
            sum += subgroupShuffleXor(sum, xor_mask);
        }
        if (k_lane == 0) partial_sums[split][b * OUTPUTS + row_set * ROWS + r] = sum;
    }
    barrier();
    for (int i = THREAD; i < BATCH * OUTPUTS; i += THREADS) {
        float sum = 0.0;
        EACH(s, SPLITS) sum += partial_sums[s][i];
        store_sum(m + i / OUTPUTS, n + i % OUTPUTS, sum);
    }
}
