// y = x @ W.T for many rows of x. A workgroup of 2 * TILE threads makes TILE by TILE results, one
// span of K at a time, so each weight is decoded once for TILE rows of x.
#include "int4/read.glsl"
#include "int4/rows.glsl"
#include "int4/output.glsl"

// A thread sums 8 rows of x against COLUMNS rows of W. Both come in runs of four, spread over the
// tile, so that the threads of a subgroup read neighbouring vectors of shared memory.
#define COLUMNS (TILE / 16)
#define ROW_OF(i) (4 * (THREAD / 16) + (i) / 4 * (TILE / 2) + (i) % 4)
#define COLUMN_OF(j) (4 * (THREAD % 16) + (j) / 4 * 64 + (j) % 4)

shared float x_tile[32][TILE];
shared float w_tile[32][TILE];

// A thread's share of the next tiles: half a span of one row of x, and of one row of W.
struct Share {
    float x[2][8];
    uvec2 words;
    vec2 pair;
};

Share fetch(index_t m, index_t n, index_t span) {
    int side = THREAD / TILE;
    index_t k = 32 * span + 16 * side;
    uvec4 words = load_span(n, span);
    return Share(float[2][8](load_eight(m, k), load_eight(m, k + 8)),
                 side == 0 ? words.xy : words.zw, load_pair(n, span));
}

void publish(Share share) {
    [[unroll]] for (int i = 0; i < 16; ++i) {
        int k = 16 * (THREAD / TILE) + i;
        x_tile[k][THREAD % TILE] = share.x[i / 8][i % 8];
        w_tile[k][THREAD % TILE] = weight_at(share.words[i / 8], i % 8, share.pair);
    }
}

void run(index_t group) {
    index_t m, n;
    locate_tile(group, TILE, TILE, m, n);
    // Rows past the end repeat the last, and their sums are dropped.
    index_t own_m = min(m + THREAD % TILE, p.batch - 1), own_n = min(n + THREAD % TILE, p.outputs - 1);

    float sums[8 * COLUMNS];
    [[unroll]] for (int i = 0; i < 8 * COLUMNS; ++i) sums[i] = 0.0;

    Share share = fetch(own_m, own_n, 0);
    for (index_t span = 1; span <= span_count(); ++span) {
        publish(share);
        barrier();
        // The next loads are in flight during the sums.
        if (span < span_count()) share = fetch(own_m, own_n, span);
        [[dont_unroll]] for (int first = 0; first < 32; first += 8) {
            [[unroll]] for (int k = 0; k < 8; ++k) {
                float x[8], w[COLUMNS];
                [[unroll]] for (int i = 0; i < 8; ++i) x[i] = x_tile[first + k][ROW_OF(i)];
                [[unroll]] for (int j = 0; j < COLUMNS; ++j) w[j] = w_tile[first + k][COLUMN_OF(j)];
                [[unroll]] for (int i = 0; i < 8 * COLUMNS; ++i) sums[i] += x[i / COLUMNS] * w[i % COLUMNS];
            }
        }
        barrier();
    }
    [[unroll]] for (int i = 0; i < 8 * COLUMNS; ++i)
        store_sum(m + ROW_OF(i / COLUMNS), n + COLUMN_OF(i % COLUMNS), sums[i]);
}
