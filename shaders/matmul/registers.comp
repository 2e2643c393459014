// A tile of a matrix product in any dtype. Each thread sums HEIGHT x WIDTH results in registers.
#include "matmul/pipeline.glsl"

#define DOWN (ROWS / HEIGHT)
#define ACROSS (COLUMNS / WIDTH)

Sum sums[HEIGHT][WIDTH / 4][4];
Sum a_read[HEIGHT], b_read[WIDTH], a_taken[HEIGHT], b_taken[WIDTH];

// A thread's lines come in runs of four, spread over the tile. Each four threads form a square, and
// so read two runs of each panel, which shared memory serves faster than four.
int row_of(int i) {
    int down = (THREAD & 1) | (THREAD >> 1 & 2) | THREAD >> findLSB(ACROSS) & -4;
    return 4 * (i / 4 * DOWN + down) + i % 4;
}

int column_of(int j) {
    int across = (THREAD >> 1 & 1) | THREAD >> 2 & (ACROSS - 2);
    return 4 * (j / 4 * ACROSS + across) + j % 4;
}

void clear_sums() { EACH(i, HEIGHT) EACH(j, WIDTH) sums[i][j / 4][j % 4] = Sum(0); }

void read_step(int stage, int step) {
    int start = stage * STAGE_SIZE;
    EACH(i, HEIGHT) a_read[i] = panels[start + step * A_PITCH + row_of(i)];
    EACH(j, WIDTH) b_read[j] = panels[start + B_START + step * B_PITCH + column_of(j)];
}

void take_step() {
    a_taken = a_read;
    b_taken = b_read;
}

void multiply_half(int which) {
    EACH(n, HEIGHT / 2) EACH(j, WIDTH) {
        int i = which * HEIGHT / 2 + n;
        sums[i][j / 4][j % 4] = add_product(sums[i][j / 4][j % 4], a_taken[i], b_taken[j]);
    }
}

// An update loads two rows at a time: more would take registers from the loop over the terms.
void store_sums() {
    EACH(pair, HEIGHT / 2) {
        if (wants(ADD | SUBTRACT)) {
            EACH(n, 2) EACH(j, WIDTH / 4) {
                update_four(row_of(2 * pair + n), column_of(4 * j), sums[2 * pair + n][j]);
            }
        }
        EACH(n, 2) EACH(j, WIDTH / 4) store_four(row_of(2 * pair + n), column_of(4 * j), sums[2 * pair + n][j]);
    }
}
