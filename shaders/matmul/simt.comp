// Register-tiled (SIMT) GEMM for any dtype. Each thread accumulates SUBTILE_M x SUBTILE_N results.
// This file has the steps that mainloop.glsl calls. tile.glsl lists the defines.
#include "matmul/mainloop.glsl"

#define THREADS_M (TILE_M / SUBTILE_M)
#define THREADS_N (TILE_N / SUBTILE_N)
#define THREAD_IN_CHANNEL (CHANNEL_COUNT > 1 ? THREAD & (THREADS_M * THREADS_N - 1) : THREAD)

Sum sums[SUBTILE_M][SUBTILE_N / 4][4];
// One k of each operand: `next` is read from shared memory while `current` is multiplied.
Sum a_next[SUBTILE_M], b_next[SUBTILE_N], a_current[SUBTILE_M], b_current[SUBTILE_N];

// A thread's rows and columns come in sets of four, spread over the tile. Four adjacent threads
// form a 2 x 2 square. They then read two vectors of each operand, which shared memory serves
// faster than four. row_of(i) is the row within the tile of this thread's row i.
int row_of(int i) {
    int thread_m = (THREAD & 1) | (THREAD >> 1 & 2) | THREAD_IN_CHANNEL >> findLSB(THREADS_N) & -4;
    return 4 * (i / 4 * THREADS_M + thread_m) + i % 4;
}

int column_of(int j) {
    int thread_n = (THREAD >> 1 & 1) | THREAD >> 2 & (THREADS_N - 2);
    return 4 * (j / 4 * THREADS_N + thread_n) + j % 4;
}

void clear_sums() { EACH(i, SUBTILE_M) EACH(j, SUBTILE_N) sums[i][j / 4][j % 4] = Sum(0); }

void read_step(int stage, int step) {
    int a_start = stage * STAGE_SIZE + A_START + OWN_CHANNEL * A_CHANNEL_PITCH;
    int b_start = stage * STAGE_SIZE + B_START + OWN_CHANNEL * B_CHANNEL_PITCH;
    EACH(i, SUBTILE_M) a_next[i] = smem[a_start + step * A_PITCH + row_of(i)];
    EACH(j, SUBTILE_N) b_next[j] = smem[b_start + step * B_PITCH + column_of(j)];
}

void advance_step() {
    a_current = a_next;
    b_current = b_next;
}

// A multiply-add is faster if it shares an operand with the one before, so the order is serpentine.
// With 8-byte sums, even columns come before odd ones: NVIDIA's compiler puts the operands of the
// two in opposite orders, and an operand is reused only in the same position.
void multiply_step() {
    EACH(n, SUBTILE_M * SUBTILE_N) {
#if SUM_BYTES == 8
        int i = n / SUBTILE_N, j = n % SUBTILE_N;
        if (i % 2 == 1) j = SUBTILE_N - 1 - j;
        j = j % (SUBTILE_N / 2) * 2 + j / (SUBTILE_N / 2);
#else
        int j = n / SUBTILE_M, i = n % SUBTILE_M;
        if (j % 2 == 1) i = SUBTILE_M - 1 - i;
#endif
        sums[i][j / 4][j % 4] = add_product(sums[i][j / 4][j % 4], a_current[i], b_current[j]);
    }
}

void add_bias() {
#ifdef column_bias_t
    EACH(j, SUBTILE_N) {
        Sum bias = bias_of(column_of(j));
        EACH(i, SUBTILE_M) sums[i][j / 4][j % 4] += bias;
    }
#endif
}

#if TEXTURE_PRODUCT
// Each quarter of the workgroup computes one channel, and a texel needs a sum from each. So the
// sums are exchanged through shared memory, one set of four rows of every thread at a time.
void store_row_set(int row_set) {
    const int PITCH = TILE_N + 8, CHANNEL_SIZE = 4 * THREADS_M * PITCH;
    barrier();
    EACH(i, 4) EACH(j, SUBTILE_N) {
        smem[OWN_CHANNEL * CHANNEL_SIZE + row_of(i) * PITCH + column_of(j)] =
            sums[4 * row_set + i][j / 4][j % 4];
    }
    barrier();
    REPEAT(pass, SUBTILE_N) {
        ivec2 coord = patch_coord(pass * THREADS + THREAD, TILE_N);
        Sum values[4];
        EACH(channel, 4) values[channel] = smem[channel * CHANNEL_SIZE + coord.x * PITCH + coord.y];
        store_channels(4 * THREADS_M * row_set + coord.x, coord.y, values);
    }
}

void store_sums() {
    add_bias();
    store_row_set(0);
    if (SUBTILE_M == 8) store_row_set(SUBTILE_M / 8);
}
#else
// For `+=` and `-=`, old results are loaded two rows at a time. Loading more would take registers
// from the main loop.
void store_sums() {
    add_bias();
    EACH(row_pair, SUBTILE_M / 2) {
        if (has_option(ADD | SUBTRACT)) {
            EACH(n, 2) EACH(j, SUBTILE_N / 4) {
                update4(row_of(2 * row_pair + n), column_of(4 * j), sums[2 * row_pair + n][j]);
            }
        }
        EACH(n, 2) EACH(j, SUBTILE_N / 4) {
            store4(row_of(2 * row_pair + n), column_of(4 * j), sums[2 * row_pair + n][j]);
        }
    }
}
#endif
