// A tile of a float16 product on the matrix units, whose operands pass through shared memory.
#include "matmul/cooperative.glsl"
#include "matmul/pipeline.glsl"
#include "matmul/fragment_sums.glsl"

coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a_read[DOWN], a_taken[DOWN];
coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b_read[ACROSS], b_taken[ACROSS];

int offset_of(int line, int term, int pitch, bool along_terms) {
    return along_terms ? line * pitch + (term >> 3) : term * pitch + (line >> 3);
}

void read_step(int stage, int step) {
    const bool a_along = bool(A_ALONG_TERMS), b_along = bool(B_ALONG_TERMS);
    int a = stage * STAGE_SIZE + A_START + team() * A_APART + offset_of(row_of(0), 0, A_PITCH, a_along);
    int b = stage * STAGE_SIZE + B_START + team() * B_APART + offset_of(column_of(0), 0, B_PITCH, b_along);
    EACH(j, ACROSS) {
        int at = b + offset_of(j * N, step * K, B_PITCH, b_along);
        coopMatLoad(b_read[j], panels, PER_RUN * at, PER_RUN * B_PITCH, b_along ? BY_COLUMNS : BY_ROWS);
    }
    EACH(i, DOWN) {
        int at = a + offset_of(i * M, step * K, A_PITCH, a_along);
        coopMatLoad(a_read[i], panels, PER_RUN * at, PER_RUN * A_PITCH, a_along ? BY_ROWS : BY_COLUMNS);
    }
}

void take_step() {
    EACH(i, DOWN) a_taken[i] = a_read[i];
    EACH(j, ACROSS) b_taken[j] = b_read[j];
}

void multiply_step() {
    EACH(i, DOWN) EACH(j, ACROSS) sums[i][j] = coopMatMulAdd(a_taken[i], b_taken[j], sums[i][j]);
}
