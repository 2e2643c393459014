// A tile of a convolution in any dtype. Each thread sums HEIGHT pixels by WIDTH outputs in registers.
#include "conv2d/tile.glsl"

#define DOWN (ROWS / HEIGHT)

Sum sums[HEIGHT][COUNT][4];

// Each four threads form a square, and so read two quads of each panel, which shared memory serves
// faster than four.
int row_of(int i) { return i * DOWN + ((THREAD & 1) | THREAD >> 1 & (DOWN - 2)); }
int first_quad() { return COUNT * ((THREAD >> 1 & 1) | THREAD >> findLSB(DOWN) & -2); }

void clear_sums() { EACH(i, HEIGHT) EACH(j, COUNT) EACH(k, 4) sums[i][j][k] = Sum(0); }

void multiply() {
    REPEAT(step, DEPTH / 4) {
        Quad x[HEIGHT];
        EACH(i, HEIGHT) x[i] = panels[step * X_PITCH + row_of(i)];
        EACH(lane, 4) EACH(j, COUNT) {
            Quad w = panels[WEIGHT_START + (4 * step + lane) * WEIGHT_PITCH + first_quad() + j];
            EACH(i, HEIGHT) EACH(k, 4) sums[i][j][k] += x[i][lane] * w[k];
        }
    }
}

void store_sums() { REPEAT(i, HEIGHT) store_quads(row_of(i), first_quad(), 1, sums[i]); }
