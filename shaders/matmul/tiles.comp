// A workgroup computes a ROWS x COLUMNS tile of a matrix product, and each thread a SIDE x SIDE
// share of it in registers. The operands pass through shared memory, DEPTH terms at a time.
#include "matmul/terms.glsl"

#define ACROSS (COLUMNS / SIDE)
#define DOWN (ROWS / SIDE)
#define A_LOADS (ROWS * DEPTH / THREADS)
#define B_LOADS (COLUMNS * DEPTH / THREADS)
#define EACH(i, count) [[unroll]] for (int i = 0; i < count; ++i)

// The padding spreads a column over the banks, and keeps runs of four aligned.
shared Sum a_panel[DEPTH][ROWS + 4];
shared Sum b_panel[DEPTH][COLUMNS + 4];

// The line of the tile that is number i of a thread's share. Shares interleave in runs of four.
int line_of(int i, int thread, int threads) { return (i / 4 * threads + thread) * 4 + i % 4; }

// The (term, line) of a panel that a thread fetches in its load i. Neighbouring threads follow
// whichever axis is closer in memory.
ivec2 fetched(int i, int lines, index_t step, index_t stride) {
    int n = i * THREADS + THREAD;
    return abs(step) < abs(stride) ? ivec2(n % DEPTH, n / DEPTH) : ivec2(n / lines, n % lines);
}

void run(index_t group) {
    index_t column, row, matrix;
    index_t rest = divmod(divmod(p.first + group, p.tiles_across, column), p.tiles_down, row);
    index_t part = divmod(rest, p.matrices, matrix);
    row *= ROWS;
    column *= COLUMNS;
    Place at = place_of(matrix, part);
#if LOWER
#define BELOW(m, n) (at.below + (m) * p.below[RANK] + (n) * p.below[RANK + 1])
#else
#define BELOW(m, n) 0
#endif
    if (max(max(BELOW(row, column), BELOW(row + ROWS - 1, column)), BELOW(row, column + COLUMNS - 1)) < 0) return;
    int terms = terms_in(part), down = THREAD / ACROSS, across = THREAD % ACROSS;

    // Lines past an edge repeat the last one; their sums are not stored.
    ivec2 a_cells[A_LOADS], b_cells[B_LOADS];
    index_t a_lines[A_LOADS], b_lines[B_LOADS];
    EACH(i, A_LOADS) {
        a_cells[i] = fetched(i, ROWS, p.a_step, p.a_row);
        a_lines[i] = at.a + min(row + a_cells[i].y, p.rows - 1) * p.a_row;
    }
    EACH(i, B_LOADS) {
        b_cells[i] = fetched(i, COLUMNS, p.b_step, p.b_column);
        b_lines[i] = at.b + min(column + b_cells[i].y, p.columns - 1) * p.b_column;
    }

    Sum sums[SIDE][SIDE];
    EACH(i, SIDE) EACH(j, SIDE) sums[i][j] = Sum(0);
    // Each round asks for the next panels before it multiplies the present ones, to hide the wait.
    for (int next = 0; next < terms + DEPTH; next += DEPTH) {
        Sum a_next[A_LOADS], b_next[B_LOADS];
        EACH(i, A_LOADS) {
            a_next[i] = Sum(load_a(a_lines[i] + min(next + a_cells[i].x, terms - 1) * p.a_step));
        }
        EACH(i, B_LOADS) {
            b_next[i] = Sum(load_b(b_lines[i] + min(next + b_cells[i].x, terms - 1) * p.b_step));
        }
        if (next > 0) {
            [[DEPTH_LOOP]] for (int k = 0; k < DEPTH; ++k) {
                Sum a[SIDE], b[SIDE];
                EACH(i, SIDE) a[i] = a_panel[k][line_of(i, down, DOWN)];
                EACH(j, SIDE) b[j] = b_panel[k][line_of(j, across, ACROSS)];
                EACH(i, SIDE) EACH(j, SIDE) sums[i][j] = add(sums[i][j], multiply(a[i], b[j]));
            }
        }
        barrier();
        // Terms past the end are zero on both sides, since zero times infinity would be NaN.
        EACH(i, A_LOADS) {
            a_panel[a_cells[i].x][a_cells[i].y] = next + a_cells[i].x < terms ? a_next[i] : Sum(0);
        }
        EACH(i, B_LOADS) {
            b_panel[b_cells[i].x][b_cells[i].y] = next + b_cells[i].x < terms ? b_next[i] : Sum(0);
        }
        barrier();
    }

    EACH(i, SIDE) EACH(j, SIDE) {
        index_t m = row + line_of(i, down, DOWN), n = column + line_of(j, across, ACROSS);
        if (m < p.rows && n < p.columns && BELOW(m, n) >= 0) {
            finish(at.result + m * p.result_steps[0] + n * p.result_steps[1], sums[i][j]);
        }
    }
}
