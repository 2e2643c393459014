// Triangular solve, like BLAS trsm: overwrites b with the solution of t x = b. t is lower
// triangular, with up to THREADS rows. An upper triangle is passed with negative strides.
//
// A workgroup takes COLUMNS right-hand sides, with one row per thread. Each step solves for WIDTH
// unknowns, with one column per thread, and then subtracts them from the rows below.
//
// UNIT_DIAGONAL takes the diagonal to be ones.
// p.direction is the row stride: 1, or -1 for an upper triangle. p.pitch is the column stride. A
// zero pivot is reported by its row in the whole matrix, counted back from p.last_row.
#include "linalg/elimination.glsl" t_t

#define T t_t

// One step's diagonal block, with its pivots, right-hand sides and solutions. They are
// double-buffered only because NVIDIA's driver needs a variable index to load vectors.
shared T triangle[2][WIDTH][WIDTH];
shared Pivot pivots[2][WIDTH];
shared T sides[WIDTH][COLUMNS], unknowns[2][WIDTH][COLUMNS];

void solve_column(int column, int stage) {
    T z[WIDTH];
    EACH(i, WIDTH) z[i] = sides[i][column];
    EACH(j, WIDTH) {
        if (UNIT_DIAGONAL == 0) z[j] = divide_by_pivot(z[j], pivots[stage][j]);
        EACH(i, WIDTH) if (i > j) z[i] = minus_product(z[i], triangle[stage][j][i], z[j]);
    }
    EACH(i, WIDTH) unknowns[stage][i][column] = z[i];
}

void run(index_t group) {
    index_t block, matrix = divmod(group, p.blocks, block);
    int n = int(p.size), columns = int(min(p.columns - block * COLUMNS, index_t(COLUMNS)));
    // A row or column past the last repeats an element, whose results are never stored.
    int row = min(THREAD, n - 1);
    index_t row_start = matrix * p.matrix_stride + row * p.direction;
    index_t b_start = row_start + block * COLUMNS * p.pitch, t_stride = p.pitch * p.direction;

    T y[COLUMNS], diagonal = load_t(row_start + row * t_stride);
    EACH(c, COLUMNS) y[c] = load_b(b_start + min(c, columns - 1) * p.pitch);
    if (UNIT_DIAGONAL == 0 && block == 0 && THREAD < n && is_zero_pivot(diagonal)) {
        report(matrix, p.last_row - row);
    }
    Pivot pivot = make_pivot(diagonal);

    [[dont_unroll]] for (int first = 0; first < n; first += WIDTH) {
        int i = THREAD - first, stage = first / WIDTH & 1;
        bool in_block = i >= 0 && i < WIDTH, below = i >= WIDTH && THREAD < n;
        T coefficients[WIDTH];
        if (in_block || below) EACH(k, WIDTH) {
            coefficients[k] = load_t(row_start + min(first + k, n - 1) * t_stride);
        }
        if (in_block) {
            EACH(k, WIDTH) triangle[stage][k][i] = coefficients[k];
            pivots[stage][i] = pivot;
            EACH(c, COLUMNS) sides[i][c] = y[c];
        }
        barrier();
        if (THREAD < COLUMNS) solve_column(THREAD, stage);
        barrier();
        if (in_block) EACH(c, COLUMNS) y[c] = unknowns[stage][i][c];
        if (below) EACH(k, WIDTH) EACH(c, COLUMNS) {
            y[c] = minus_product(y[c], coefficients[k], unknowns[stage][k][c]);
        }
    }
    if (THREAD < n) EACH(c, COLUMNS) if (c < columns) store_b(b_start + c * p.pitch, y[c]);
}
