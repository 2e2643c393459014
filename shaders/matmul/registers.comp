// A tile of a matrix product in any dtype. Each thread sums HEIGHT x WIDTH results in registers.
#include "matmul/pipeline.glsl"

#define DOWN (ROWS / HEIGHT)
#define ACROSS (COLUMNS / WIDTH)
#define MEMBER (TEAMS > 1 ? THREAD & (DOWN * ACROSS - 1) : THREAD)

Sum sums[HEIGHT][WIDTH / 4][4];
Sum a_read[HEIGHT], b_read[WIDTH], a_taken[HEIGHT], b_taken[WIDTH];

// A thread's lines come in runs of four, spread over the tile. Each four threads form a square, and
// so read two runs of each panel, which shared memory serves faster than four.
int row_of(int i) {
    int down = (THREAD & 1) | (THREAD >> 1 & 2) | MEMBER >> findLSB(ACROSS) & -4;
    return 4 * (i / 4 * DOWN + down) + i % 4;
}

int column_of(int j) {
    int across = (THREAD >> 1 & 1) | THREAD >> 2 & (ACROSS - 2);
    return 4 * (j / 4 * ACROSS + across) + j % 4;
}

void clear_sums() { EACH(i, HEIGHT) EACH(j, WIDTH) sums[i][j / 4][j % 4] = Sum(0); }

void read_step(int stage, int step) {
    int a = stage * STAGE_SIZE + A_START + TEAM * A_APART;
    int b = stage * STAGE_SIZE + B_START + TEAM * B_APART;
    EACH(i, HEIGHT) a_read[i] = panels[a + step * A_PITCH + row_of(i)];
    EACH(j, WIDTH) b_read[j] = panels[b + step * B_PITCH + column_of(j)];
}

void take_step() {
    a_taken = a_read;
    b_taken = b_read;
}

void multiply_step() {
    EACH(i, HEIGHT) EACH(j, WIDTH) {
        sums[i][j / 4][j % 4] = add_product(sums[i][j / 4][j % 4], a_taken[i], b_taken[j]);
    }
}

void add_bias() {
#ifdef addend_t
    EACH(j, WIDTH) {
        Sum addend = addend_of(column_of(j));
        EACH(i, HEIGHT) sums[i][j / 4][j % 4] += addend;
    }
#endif
}

#if CHANNELS
// A texel takes a sum from each team, so they meet in the panels, four rows a thread at a time.
void store_band(int band) {
    const int PITCH = COLUMNS + 8, SIZE = 4 * DOWN * PITCH;
    barrier();
    EACH(i, 4) EACH(j, WIDTH) {
        panels[TEAM * SIZE + row_of(i) * PITCH + column_of(j)] = sums[4 * band + i][j / 4][j % 4];
    }
    barrier();
    REPEAT(round, WIDTH) {
        ivec2 cell = in_patches(round * THREADS + THREAD, COLUMNS);
        Sum four[4];
        EACH(team, 4) four[team] = panels[team * SIZE + cell.x * PITCH + cell.y];
        store_channels(4 * DOWN * band + cell.x, cell.y, four);
    }
}

void store_sums() {
    add_bias();
    store_band(0);
    if (HEIGHT == 8) store_band(HEIGHT / 8);
}
#else
// An update loads two rows at a time: more would take registers from the loop over the terms.
void store_sums() {
    add_bias();
    EACH(pair, HEIGHT / 2) {
        if (wants(ADD | SUBTRACT)) {
            EACH(n, 2) EACH(j, WIDTH / 4) {
                update_four(row_of(2 * pair + n), column_of(4 * j), sums[2 * pair + n][j]);
            }
        }
        EACH(n, 2) EACH(j, WIDTH / 4) store_four(row_of(2 * pair + n), column_of(4 * j), sums[2 * pair + n][j]);
    }
}
#endif
