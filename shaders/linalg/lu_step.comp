// Step p.step of LU factorisation with partial pivoting, for a block of p.panels panels. A panel is
// WIDTH columns of the column-major matrix `a`, and each workgroup takes that many.
//
// A workgroup applies the row swaps of the previous step's panel to its columns. If they are among
// the first p.updated from the block's start on, it also applies that panel's elimination. The one
// that has the next panel goes on to factor it, so the rest of the update overlaps that work.
//
// The block starts at row 0 and column p.before of `a`, which is p.rows by p.columns, and at row
// p.first of the whole matrix. `moves` passes a panel's swaps to the next step, double-buffered.
// UNROLL is the unroll factor of the elimination.
#include "linalg/lu_panel.glsl"

// The previous panel's unit lower triangle, by (column, row).
shared T triangle[WIDTH][WIDTH];
// Swaps go through shared memory, because a barrier for `a` is slow. These are the rows that move
// to the top, padded against bank conflicts, and the rows that were there, by (column, row).
shared T top_rows[WIDTH][WIDTH + 4], displaced[WIDTH][WIDTH];
shared int destinations[WIDTH];  // of the displaced rows

// A loop over this thread's elements (i, c) of the first `count` rows.
#define EACH_ELEMENT(i, c) \
    [[unroll]] for (int i = THREAD % WIDTH, c = THREAD / WIDTH, e = 0; e < WIDTH * WIDTH; \
                    e += THREADS, c += THREADS / WIDTH) \
        if (i < count && c < WIDTH)

// `move` is the `move_of` row THREAD % WIDTH.
void load_swapped_rows(ivec2 move, int count) {
    EACH_ELEMENT(i, c) {
        top_rows[i][c] = load_element(move.x, c);
        displaced[c][i] = load_element(i, c);
    }
    if (THREAD < count) destinations[THREAD] = move.y;
    barrier();
}

void store_top_rows(int count) {
    EACH_ELEMENT(i, c) if (c < width) store_a(offset_of(i, c), top_rows[i][c]);
}

void swap_rows(ivec2 move, int count) {
    load_swapped_rows(move, count);
    store_top_rows(count);
    EACH_ELEMENT(i, c) if (c < width && move.y != i) store_a(offset_of(move.y, c), displaced[c][i]);
}

// Gives x, which has the rows from `first` on, those that the previous panel displaced.
void take_displaced_rows(int first) {
    [[dont_unroll]] for (int i = 0; i < WIDTH; ++i) {
        int offset = destinations[i] - WIDTH - first - THREAD;
        if ((offset & (THREADS - 1)) == 0) EACH(c, WIDTH) {
            T moved = displaced[c][i];
            EACH(r, ROWS_PER_THREAD) x[r][c] = offset == r * THREADS ? moved : x[r][c];
        }
    }
}

void solve_top_rows(int count) {
    [[dont_unroll]] for (int j = 0; j < count - 1; ++j) {
        EACH_ELEMENT(i, c) if (i > j) {
            top_rows[i][c] = minus_product(top_rows[i][c], triangle[j][i], top_rows[j][c]);
        }
        barrier();
    }
}

// Subtracts from the rows in x, which begin at `first`, their multiples of the top rows. The
// multipliers are in `a` from `start` on.
void eliminate(int first, index_t start) {
    [[dont_unroll]] for (int chunk = 0; chunk < WIDTH; chunk += UNROLL) EACH(k, UNROLL) {
        T multipliers[ROWS_PER_THREAD];
        EACH(r, ROWS_PER_THREAD) {
            int row = min(first + r * THREADS + THREAD, rows - 1);
            multipliers[r] = load_a(start + (chunk + k) * p.pitch + row);
        }
        EACH(c, WIDTH) {
            T u = top_rows[chunk + k][c];
            EACH(r, ROWS_PER_THREAD) x[r][c] = minus_product(x[r][c], multipliers[r], u);
        }
    }
}

// NVIDIA's driver leaves this loop rolled, and x in memory, if it tests the columns too.
void store_rows(int first) {
    EACH(r, ROWS_PER_THREAD) if (first + r * THREADS + THREAD < rows) {
        EACH(c, WIDTH) store_a(offset_of(first + r * THREADS + THREAD, c), x[r][c]);
    }
}

void run(index_t group) {
    // The workgroups that factor take the longest, so they start first.
    index_t matrix, nth = divmod(group, p.matrices, matrix);
    index_t corner = p.step * WIDTH, panel_column = p.before + corner;
    index_t column = panel_column + nth * WIDTH, padded = (p.columns + WIDTH - 1) & -WIDTH;
    if (column >= padded) column -= padded;
    bool factors = nth == 0 && p.step < p.panels;
    if (p.step == 0 ? !factors : column == panel_column - WIDTH) return;

    index_t moves_start = matrix * 2 * WIDTH + THREAD % WIDTH;
    index_t matrix_start = matrix * p.matrix_stride;
    width = int(min(p.columns - column, index_t(WIDTH)));
    rows = int(p.rows - corner);
    panel_start = matrix_start + column * p.pitch + corner;
    if (p.step == 0) {
        load_rows(0);
    } else {
        // The previous panel's pivots are fewer than WIDTH only at the edge of the matrix.
        int count = WIDTH + int(min(min(p.columns - panel_column, index_t(rows)), index_t(0)));
        bool updates = column >= panel_column && column < p.before + p.updated;
        ivec2 move = ivec2(load_moves(moves_start + (~p.step & 1) * WIDTH));
        index_t multipliers = matrix_start + (panel_column - WIDTH) * p.pitch + corner;
        panel_start -= WIDTH;
        if (!updates) {
            swap_rows(move, count);
            return;
        }
        EACH_ELEMENT(i, j) {
            if (j < i) triangle[j][i] = load_a(multipliers + j * p.pitch + i - WIDTH);
        }
        load_swapped_rows(move, count);
        solve_top_rows(count);
        store_top_rows(count);
        panel_start += WIDTH;
        if (rows <= 0) return;

        // The first rows come last, and stay in registers for the factorisation.
        int first = TALL != 0 ? (rows - 1) / REGISTER_ROWS * REGISTER_ROWS : 0;
        [[dont_unroll]] do {
            load_rows(first);
            take_displaced_rows(first);
            if (first + THREAD < rows) eliminate(first, multipliers);
            if (first > 0 || !factors) store_rows(first);
            first -= REGISTER_ROWS;
        } while (TALL != 0 && first >= 0);
        if (!factors) return;
    }

    int count = min(rows, width);
    ivec2 move = factor_panel(count, matrix * p.pivots_stride + corner, int(p.first + corner));
    if (THREAD < count) store_moves(moves_start + (p.step & 1) * WIDTH, uvec2(move));
    groupMemoryBarrier();
    barrier();
    swap_rows(move, count);
}
