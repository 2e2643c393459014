// Step p.step of back substitution for a few right-hand sides: it solves for WIDTH unknowns,
// counted from the last, and subtracts them from the rows of b above. t is upper triangular.
//
// A workgroup takes one column of b, with one row per thread. Its first WIDTH threads hold the
// diagonal block and the others one tile of the rows above. Every workgroup solves the diagonal
// block itself, so that none waits for another. That is why the unknowns go to x and not to b.
//
// t and b are column-major, with the column stride p.pitch. x is (matrix, column, row).
#include "linalg/elimination.glsl" t_t

#define T t_t

shared T unknowns[WIDTH];

void run(index_t group) {
    index_t tile, system = divmod(group, p.tiles, tile);
    index_t column, matrix = divmod(system, p.columns, column);
    index_t last = p.size - 1 - p.step * WIDTH, skipped = tile * (THREADS - WIDTH);
    if (tile > 0 && last - WIDTH - skipped < 0) return;
    index_t row = last - THREAD - (THREAD < WIDTH ? 0 : skipped);

    // A row or column before the first repeats an element, whose results are never stored.
    index_t start = matrix * p.matrix_stride + max(row, 0);
    T coefficients[WIDTH], y = load_b(start + column * p.pitch);
    EACH(k, WIDTH) coefficients[k] = load_t(start + max(last - k, 0) * p.pitch);
    T diagonal = THREAD < WIDTH ? load_t(start + max(row, 0) * p.pitch) : T(0);
    Pivot pivot = make_pivot(diagonal);

    EACH(k, WIDTH) {
        if (THREAD == k) unknowns[k] = divide_by_pivot(y, pivot);
        barrier();
        y -= times(coefficients[k], unknowns[k]);
    }

    if (row < 0) return;
    if (THREAD >= WIDTH) {
        store_b(start + column * p.pitch, y);
    } else if (tile == 0) {
        store_x(system * p.size + row, unknowns[THREAD]);
        if (is_zero_pivot(diagonal)) report(matrix, row);
    }
}
