// A tile of a float16 product on the matrix units. Each subgroup sums HEIGHT x WIDTH results in
// float32, as fragments of the device's own shape, M x N x K.
#include "matmul/cooperative.glsl"
#include "matmul/pipeline.glsl"

#define DOWN (HEIGHT / M)
#define ACROSS (WIDTH / N)
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

Sums sums[DOWN][ACROSS];
coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a_read[DOWN], a_taken[DOWN];
coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b_read[ACROSS], b_taken[ACROSS];

int row_of(int i) { return int(gl_SubgroupID / (COLUMNS / WIDTH)) * HEIGHT + i * M; }
int column_of(int j) { return int(gl_SubgroupID % (COLUMNS / WIDTH)) * WIDTH + j * N; }

void clear_sums() { EACH(i, DOWN) EACH(j, ACROSS) sums[i][j] = Sums(0.0); }

int offset_of(int line, int term, int pitch, bool along_terms) {
    return along_terms ? line * pitch + (term >> 3) : term * pitch + (line >> 3);
}

void read_step(int stage, int step) {
    const bool a_along = bool(A_ALONG_TERMS), b_along = bool(B_ALONG_TERMS);
    int a = stage * STAGE_SIZE + A_START + offset_of(row_of(0), 0, A_PITCH, a_along);
    int b = stage * STAGE_SIZE + B_START + offset_of(column_of(0), 0, B_PITCH, b_along);
    EACH(j, ACROSS) {
        int at = b + offset_of(j * N, step * K, B_PITCH, b_along);
        coopMatLoad(b_read[j], panels, at, B_PITCH, b_along ? BY_COLUMNS : BY_ROWS);
    }
    EACH(i, DOWN) {
        int at = a + offset_of(i * M, step * K, A_PITCH, a_along);
        coopMatLoad(a_read[i], panels, at, A_PITCH, a_along ? BY_ROWS : BY_COLUMNS);
    }
}

void take_step() {
    EACH(i, DOWN) a_taken[i] = a_read[i];
    EACH(j, ACROSS) b_taken[j] = b_read[j];
}

void multiply_half(int which) {
    EACH(i, DOWN) EACH(j, ACROSS) {
        if (2 * i / DOWN == which) sums[i][j] = coopMatMulAdd(a_taken[i], b_taken[j], sums[i][j]);
    }
}

// Which lane holds which sum is up to the driver, so a row of fragments passes through the panels.
void store_row(int i) {
    const int FOURS = WIDTH / 4, PITCH = FOURS + 1;
    int start = int(gl_SubgroupID) * M * PITCH;
    subgroupBarrier();
    EACH(j, ACROSS) coopMatStore(sums[i][j], panels, start + j * N / 4, PITCH, BY_ROWS);
    subgroupBarrier();
    REPEAT(round, (M * FOURS + SUBGROUP - 1) / SUBGROUP) {
        uint at = (round * SUBGROUP + gl_SubgroupInvocationID) % (M * FOURS);
        int down = int(at / FOURS), across = int(at % FOURS);
        vec4 bits = uintBitsToFloat(panels[start + down * PITCH + across]);
        float four[4] = {bits.x, bits.y, bits.z, bits.w};
        int m = row_of(i) + down, n = column_of(0) + 4 * across;
#if UPDATES
        update_four(m, n, four);
#endif
        if (gl_SubgroupInvocationID < M * FOURS) store_four(m, n, four);
    }
}

// Drivers may not unroll a loop with a barrier in it, and would then keep the sums in memory.
#define STORE_ROW(i) if (i < DOWN) store_row(i % DOWN)

void store_sums() {
    barrier();
    STORE_ROW(0); STORE_ROW(1); STORE_ROW(2); STORE_ROW(3);
    STORE_ROW(4); STORE_ROW(5); STORE_ROW(6); STORE_ROW(7);
}
