// A tile of a float16 convolution on the matrix units. Each subgroup sums HEIGHT pixels by WIDTH
// outputs in float32, as fragments of the device's own shape, M x N x K.
#include "matmul/cooperative.glsl"
#include "conv2d/tile.glsl"

#define DOWN (HEIGHT / M)
#define ACROSS (WIDTH / N)
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

Sums sums[DOWN][ACROSS];

int row_of(int i) { return int(gl_SubgroupID / (COLUMNS / WIDTH)) * HEIGHT + i * M; }
int column_of(int j) { return int(gl_SubgroupID % (COLUMNS / WIDTH)) * WIDTH + j * N; }

void clear_sums() { EACH(i, DOWN) EACH(j, ACROSS) sums[i][j] = Sums(0.0); }

void multiply() {
    int x_start = row_of(0) * X_PITCH, weight_start = WEIGHT_START + (column_of(0) >> 3);
    REPEAT(step, DEPTH / K) {
        coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a;
        coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b[ACROSS];
        EACH(j, ACROSS) {
            coopMatLoad(b[j], panels, weight_start + step * K * WEIGHT_PITCH + j * (N / 8), WEIGHT_PITCH, BY_ROWS);
        }
        int slid = step / (DEPTH / SLIDE / K), run = step % (DEPTH / SLIDE / K) * (K / 8);
        EACH(i, DOWN) {
            coopMatLoad(a, panels, x_start + (i * M + slid) * X_PITCH + run, X_PITCH, BY_ROWS);
            EACH(j, ACROSS) sums[i][j] = coopMatMulAdd(a, b[j], sums[i][j]);
        }
    }
}

// Which lane holds which sum is up to the driver, so M pixels by PIECE outputs at a time pass through
// the panels. Neighbouring lanes then take neighbouring pixels.
void store_piece(int i, int first) {
    const int PITCH = PIECE / 4 + 1, GAP = SUBGROUP / M;
    int start = int(gl_SubgroupID) * M * PITCH;
    subgroupBarrier();
    EACH(j, PIECE / N) coopMatStore(sums[i][first + j], panels, start + j * N / 4, PITCH, BY_ROWS);
    subgroupBarrier();
    int down = int(gl_SubgroupInvocationID % M), across = int(gl_SubgroupInvocationID / M);
    float quads[COUNT][4];
    EACH(j, COUNT) {
        vec4 four = uintBitsToFloat(panels[start + down * PITCH + across + j * GAP]);
        EACH(k, 4) quads[j][k] = four[k];
    }
    store_quads(row_of(i) + down, (column_of(first) >> 2) + across, GAP, quads);
}

// Drivers may not unroll a loop with a barrier in it, and would then keep the sums in memory.
#define STORE_PIECE(i, n) if (i < DOWN && n * PIECE < WIDTH) store_piece(i % DOWN, n * PIECE / N % ACROSS)
#define STORE_ROW(i) STORE_PIECE(i, 0); STORE_PIECE(i, 1)

void store_sums() {
    STORE_ROW(0); STORE_ROW(1); STORE_ROW(2); STORE_ROW(3);
    STORE_ROW(4); STORE_ROW(5); STORE_ROW(6); STORE_ROW(7);
}
