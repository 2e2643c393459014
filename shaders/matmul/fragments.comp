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
    EACH(i, DOWN) {
        int at = stage * STAGE_SIZE + offset_of(row_of(i), step * K, A_PITCH, a_along);
        coopMatLoad(a_read[i], panels, at, A_PITCH, a_along ? BY_ROWS : BY_COLUMNS);
    }
    EACH(j, ACROSS) {
        int at = stage * STAGE_SIZE + B_START + offset_of(column_of(j), step * K, B_PITCH, b_along);
        coopMatLoad(b_read[j], panels, at, B_PITCH, b_along ? BY_COLUMNS : BY_ROWS);
    }
}

void take_step() {
    EACH(i, DOWN) a_taken[i] = a_read[i];
    EACH(j, ACROSS) b_taken[j] = b_read[j];
}

void multiply_step() {
    EACH(i, DOWN) EACH(j, ACROSS) sums[i][j] = coopMatMulAdd(a_taken[i], b_taken[j], sums[i][j]);
}

// Which thread holds which sum is the driver's secret, so each row of fragments passes through the
// panels' memory.
void store_sums() {
    const int FOURS = WIDTH / 4, PITCH = FOURS + 1;
    int start = int(gl_SubgroupID) * M * PITCH;
    EACH(i, DOWN) {
        barrier();
        EACH(j, ACROSS) coopMatStore(sums[i][j], panels, start + j * N / 4, PITCH, BY_ROWS);
        barrier();
        for (int at = int(gl_SubgroupInvocationID); at < M * FOURS; at += SUBGROUP) {
            int down = at >> findLSB(FOURS), across = at & (FOURS - 1);
            vec4 bits = uintBitsToFloat(panels[start + down * PITCH + across]);
            float four[4] = {bits.x, bits.y, bits.z, bits.w};
            int m = row_of(i) + down, n = column_of(0) + 4 * across;
            if (wants(ADD | SUBTRACT)) update_four(m, n, four);
            store_four(m, n, four);
        }
    }
}
