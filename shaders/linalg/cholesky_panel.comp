// Cholesky factorisation of a panel: up to WIDTH columns of a column-major Hermitian matrix, with
// one row per thread. In each group of GROUP_SIZE threads, the first WIDTH hold the diagonal block
// and the others hold one tile of the rows below it. Every group factors the diagonal block itself,
// so that no group waits for another.
//
// Each step stores a row's first element and shifts the others left by one, so the loop needs no
// unrolling. Values from above the diagonal or past the last column are never stored. The columns
// are divided by their square roots afterwards, UNROLL at a time, because the steps depend on each
// other and a square root is slow.
//
// The panel has p.rows rows and p.width columns, and starts at column p.first of the matrix. The
// strides are (matrix, column).
#include "linalg/elimination.glsl" a_t
#include "math/sqrt.glsl" real_t

#define T a_t
#define GROUPS (THREADS / GROUP_SIZE)

// The diagonal block's current column, from the diagonal down. It is double-buffered.
shared T pivot_column[2][GROUPS][WIDTH];
shared RealPivot roots[GROUPS][WIDTH];
shared int failed_columns[GROUPS];  // the first whose pivot is not positive

void run(index_t group) {
    int width = int(p.width), thread_id = THREAD % GROUP_SIZE, thread_group = THREAD / GROUP_SIZE;
    index_t tile, matrix = divmod(group * GROUPS + thread_group, p.tiles, tile);
    index_t row = thread_id < WIDTH ? thread_id : tile * (GROUP_SIZE - WIDTH) + thread_id;
    bool stores_row = matrix < p.matrices && row < p.rows && (thread_id >= WIDTH || tile == 0);

    T x[WIDTH];
    index_t start = min(matrix, p.matrices - 1) * p.a_strides[0] + min(row, p.rows - 1);
    EACH(k, WIDTH) x[k] = load_a(start + min(k, width - 1) * p.a_strides[1]);

    index_t factor_start = matrix * p.factor_strides[0] + row;
    real_t own_diagonal = real_t(1);
    if (thread_id == 0) failed_columns[thread_group] = WIDTH;
    [[dont_unroll]] for (int j = 0; j < width; ++j) {
        if (thread_id >= j && thread_id < WIDTH) {
            pivot_column[j & 1][thread_group][thread_id - j] = x[0];
        }
        barrier();
        real_t diagonal = real_part(pivot_column[j & 1][thread_group][0]);
        T leading = x[0], multiplier = divide_by_real(leading, make_real_pivot(diagonal));
        EACH(k, WIDTH - 1) {
            x[k] = x[k + 1] -
                   times(multiplier, conjugate(pivot_column[j & 1][thread_group][k + 1]));
        }
        if (thread_id == j) own_diagonal = diagonal;
        if (stores_row && thread_id > j) {
            store_factor(factor_start + j * p.factor_strides[1], leading);
        }
    }

    if (thread_id < WIDTH) {
        real_t root = is_finite(own_diagonal) ? sqrt_unchecked(own_diagonal) : own_diagonal;
        roots[thread_group][thread_id] = make_real_pivot(root);
        bool positive = !is_zero_pivot(as_scalar(own_diagonal, x[0])) && !sign_bit(own_diagonal);
        if (!positive && !is_nan(own_diagonal)) atomicMin(failed_columns[thread_group], thread_id);
    }
    barrier();
    if (!stores_row) return;
    int below = min(thread_id, width);
    int first = 0;
    [[dont_unroll]] do {
        EACH(k, UNROLL) {
            x[k] = load_factor(factor_start + min(first + k, width - 1) * p.factor_strides[1]);
        }
        EACH(k, UNROLL) x[k] = divide_by_real(x[k], roots[thread_group][first + k]);
        EACH(k, UNROLL) if (first + k < below) {
            store_factor(factor_start + (first + k) * p.factor_strides[1], x[k]);
        }
        first += UNROLL;
    } while (UNROLL < WIDTH && first < below);
    if (thread_id < width) {
        T root = as_scalar(roots[thread_group][thread_id].x, x[0]);
        store_factor(factor_start + thread_id * p.factor_strides[1], root);
    }
    if (thread_id == 0 && failed_columns[thread_group] < width) {
        report(matrix, p.first + failed_columns[thread_group] + 1);
    }
}
