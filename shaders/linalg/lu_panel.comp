// LU factorisation with partial pivoting of a column-major panel of up to WIDTH columns, by one
// workgroup. Rows are not swapped here: `moves` gets the (from, to) pairs for lu_swap.comp.
//
// Each thread keeps ROWS_PER_THREAD rows in registers. Each step stores a row's first element and
// shifts the others left by one, so the loop needs no unrolling. TALL means that the panel may have
// more rows than that, which are updated in global memory.
//
// LAPACK_PIVOTS chooses exactly the rows that getrf does, at the cost of two more barriers a step.
// `pivots` then gets LAPACK's row numbers, counted from p.first, instead of the pivots' values.
#include "linalg/elimination.glsl" a_t

#define T a_t
#define REGISTER_ROWS (ROWS_PER_THREAD * THREADS)

shared T pivot_row[WIDTH];
shared Pivot shared_pivot;
shared int max_keys[WIDTH];    // the largest `pivot_key` at each step
shared int pivot_rows[WIDTH];  // the row chosen at each step
#if LAPACK_PIVOTS
shared uint max_low_words[WIDTH];
shared int min_positions[WIDTH];
#endif

index_t panel_start;
index_t offset_of(int row, int column) { return panel_start + column * p.pitch + row; }

// Loads a row from `column` on. Past the last column it repeats an element, which is never stored.
T[WIDTH] load_row(int row, int column) {
    T x[WIDTH];
    EACH(k, WIDTH) x[k] = load_a(offset_of(row, min(column + k, int(p.width) - 1)));
    return x;
}

// Where LAPACK's first `steps` swaps would have put `row`, which none of them chose.
int position_after(int row, int steps) {
    while (row < steps) row = pivot_rows[row];
    return row;
}

// A thread's best pivot so far. Only LAPACK_PIVOTS uses `low_word` and `position`.
struct Candidate { int high_word; uint low_word; int position; int row; };
const Candidate NO_CANDIDATE = Candidate(-1, 0u, 0, -1);

// `update_best` offers x as the pivot of step j. `wins` is true in the thread that has the pivot.
#if LAPACK_PIVOTS
// The largest |re| + |im| wins, and the topmost among equals.
void update_best(inout Candidate best, T x, int row, int j) {
    real_t size = magnitude(magnitude(real_part(x)) + magnitude(imaginary_part(x)));
    Candidate c = Candidate(int(high_word(size)), low_word(size), position_after(row, j), row);
    bool is_better = c.high_word != best.high_word ? c.high_word > best.high_word
                     : c.low_word != best.low_word ? c.low_word > best.low_word
                                                   : c.position < best.position;
    if (is_better) best = c;
}

bool wins(Candidate best, int j) {
    if (best.high_word == subgroupMax(best.high_word)) atomicMax(max_keys[j], best.high_word);
    barrier();
    bool is_largest = best.high_word == max_keys[j];
    if (is_largest) atomicMax(max_low_words[j], best.low_word);
    barrier();
    is_largest = is_largest && best.low_word == max_low_words[j];
    if (is_largest) atomicMin(min_positions[j], best.position);
    barrier();
    return is_largest && best.position == min_positions[j];
}
#else
void update_best(inout Candidate best, T x, int row, int j) {
    if (magnitude_bits(x) > best.high_word) best = Candidate(magnitude_bits(x), 0u, 0, row);
}

bool wins(Candidate best, int j) {
    int own_key = pivot_key(best.high_word, THREAD, THREADS);
    if (own_key == subgroupMax(own_key)) atomicMax(max_keys[j], own_key);
    barrier();
    return own_key == max_keys[j];
}
#endif

// Whether `row` was the pivot row at any step in the bit mask `steps`.
bool was_pivot(int row, uint steps) {
    for (; steps != 0u; steps &= steps - 1u) {
        if (pivot_rows[findLSB(steps)] == row) return true;
    }
    return false;
}

// Stores the pivots and the moves. Pivot rows move to the top, and the rows that they displace fill
// the gaps.
void store_permutation(index_t matrix, T pivot) {
    int width = int(p.width), row = pivot_rows[THREAD];
    store_moves(matrix * 2 * WIDTH + THREAD, uvec2(row, THREAD));
    row = position_after(row, THREAD);
#if LAPACK_PIVOTS
    store_pivots(matrix * p.pivots_stride + THREAD, int(p.first) + row);
#else
    // A swap negates the determinant.
    store_pivots(matrix * p.pivots_stride + THREAD, row == THREAD ? pivot : -pivot);
#endif

    bool displaced = true;
    for (int j = 0; j < width; ++j) displaced = displaced && pivot_rows[j] != THREAD;
    row = displaced ? position_after(THREAD, width) : THREAD;
    store_moves(matrix * 2 * WIDTH + width + THREAD, uvec2(THREAD, row));
}

void run(index_t matrix) {
    int width = int(p.width), rows = int(p.rows);
    panel_start = matrix * p.matrix_stride;
    if (THREAD < WIDTH) max_keys[THREAD] = -1;
#if LAPACK_PIVOTS
    if (THREAD < WIDTH) {
        max_low_words[THREAD] = 0u;
        min_positions[THREAD] = rows;
    }
#endif

    T x[ROWS_PER_THREAD][WIDTH], own_pivot;
    bool is_candidate[ROWS_PER_THREAD];
    Candidate best = NO_CANDIDATE;
    EACH(r, ROWS_PER_THREAD) x[r] = load_row(min(r * THREADS + THREAD, rows - 1), 0);
    EACH(r, ROWS_PER_THREAD) {
        is_candidate[r] = r * THREADS + THREAD < rows;
        if (is_candidate[r]) update_best(best, x[r][0], r * THREADS + THREAD, 0);
    }
#if TALL
    uint won_steps = 0u;  // a bit for each step whose pivot row was one of this thread's
    for (int row = REGISTER_ROWS + THREAD; row < rows; row += THREADS) {
        update_best(best, load_a(offset_of(row, 0)), row, 0);
    }
#endif
    barrier();

    [[dont_unroll]] for (int j = 0; j < width; ++j) {
        if (wins(best, j)) {
            pivot_rows[j] = best.row;
            EACH(r, ROWS_PER_THREAD) if (best.row == r * THREADS + THREAD) {
                pivot_row = x[r];
                is_candidate[r] = false;
            }
#if TALL
            if (best.row >= REGISTER_ROWS) pivot_row = load_row(best.row, j);
            won_steps |= 1u << j;
#endif
            shared_pivot = make_pivot(pivot_row[0]);
        }
        barrier();

        T u_row[WIDTH] = pivot_row;
        Pivot pivot = shared_pivot;
        if (THREAD == j) own_pivot = u_row[0];
        if (j + THREAD < width && pivot_rows[j] < REGISTER_ROWS) {
            store_a(offset_of(pivot_rows[j], j + THREAD), pivot_row[THREAD]);
        }
        best = NO_CANDIDATE;
        EACH(r, ROWS_PER_THREAD) {
            T multiplier = divide_by_pivot(x[r][0], pivot);
            if (is_candidate[r]) store_a(offset_of(r * THREADS + THREAD, j), multiplier);
            EACH(k, WIDTH - 1) x[r][k] = x[r][k + 1] - times(multiplier, u_row[k + 1]);
            if (is_candidate[r]) update_best(best, x[r][0], r * THREADS + THREAD, j + 1);
        }
#if TALL
        for (int row = REGISTER_ROWS + THREAD; row < rows; row += THREADS) {
            if (was_pivot(row, won_steps)) continue;
            T y[WIDTH] = load_row(row, j);
            y[0] = divide_by_pivot(y[0], pivot);
            EACH(k, WIDTH - 1) y[k + 1] -= times(y[0], u_row[k + 1]);
            EACH(k, WIDTH) if (j + k < width) store_a(offset_of(row, j + k), y[k]);
            update_best(best, y[1], row, j + 1);
        }
#endif
    }
    if (THREAD < width) store_permutation(matrix, own_pivot);
}
