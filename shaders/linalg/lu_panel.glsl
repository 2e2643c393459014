// LU factorisation with partial pivoting of a column-major panel of up to WIDTH columns, by one
// workgroup. Rows are not swapped here: lu_step.comp does that afterwards.
//
// Each thread keeps ROWS_PER_THREAD rows in registers. Each step stores a row's first element and
// shifts the others left by one, so the loop needs no unrolling. TALL means that the panel may have
// more rows than that, which are updated in global memory.
//
// LAPACK_PIVOTS chooses exactly the rows that getrf does, at the cost of two more barriers a step.
// `pivots` then gets LAPACK's row numbers, instead of the pivots' values.
#include "linalg/elimination.glsl" a_t

#define T a_t
#define REGISTER_ROWS (ROWS_PER_THREAD * THREADS)

// It is double-buffered only because NVIDIA's driver needs a variable index to load vectors.
shared T pivot_row_buffers[2][WIDTH];
#define pivot_row pivot_row_buffers[j & 1]
shared int max_keys[WIDTH];    // the largest `pivot_key` at each step
shared int pivot_rows[WIDTH];  // the row chosen at each step
#if LAPACK_PIVOTS
shared uint max_low_words[WIDTH];
shared int min_positions[WIDTH];
#endif

// The panel's offset in `a` and its size, and this thread's rows.
index_t panel_start;
int rows, width;
T x[ROWS_PER_THREAD][WIDTH];

// Columns past the last are copies of it.
index_t offset_of(int row, int column) {
    return panel_start + min(column, width - 1) * p.pitch + row;
}

T load_element(int row, int column) { return load_a(offset_of(row, column)); }

void load_rows(int first) {
    EACH(r, ROWS_PER_THREAD) EACH(k, WIDTH) {
        x[r][k] = load_element(min(first + r * THREADS + THREAD, rows - 1), k);
    }
}

// Where LAPACK's first `steps` swaps would have put `row`, which none of them chose.
int position_after(int row, int steps) {
    while (row < steps) row = pivot_rows[row];
    return row;
}

// A thread's best pivot so far. Only LAPACK_PIVOTS uses `low_word` and `position`.
struct Candidate { int high_word; uint low_word; int position; int row; };
const Candidate NO_CANDIDATE = Candidate(-1, 0u, 0, -1);

// `update_best` offers y as the pivot of step j. `wins` is true in the thread that has the pivot.
#if LAPACK_PIVOTS
// The largest |re| + |im| wins, and the topmost among equals.
void update_best(inout Candidate best, T y, int row, int j) {
    real_t size = magnitude(magnitude(real_part(y)) + magnitude(imaginary_part(y)));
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
void update_best(inout Candidate best, T y, int row, int j) {
    if (magnitude_bits(y) > best.high_word) best = Candidate(magnitude_bits(y), 0u, 0, row);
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

// Pivot rows move to the top, and the rows that they displace fill the gaps. Returns the row that
// moves to row i, and where row i moves to if it is displaced, or else i.
ivec2 move_of(int i, int steps) {
    bool displaced = true;
    EACH(j, WIDTH) if (j < steps && pivot_rows[j] == i) displaced = false;
    return ivec2(pivot_rows[i], displaced ? position_after(i, steps) : i);
}

// Factors the first `steps` columns of the panel, whose first rows must be in x. Stores the pivots
// from `pivots_start` on. `first_row` is where the panel starts in the whole matrix. Returns the
// `move_of` row THREAD % WIDTH.
ivec2 factor_panel(int steps, index_t pivots_start, int first_row) {
    if (THREAD < WIDTH) max_keys[THREAD] = -1;
#if LAPACK_PIVOTS
    if (THREAD < WIDTH) {
        max_low_words[THREAD] = 0u;
        min_positions[THREAD] = rows;
    }
#endif

    T own_pivot;
    bool is_candidate[ROWS_PER_THREAD];
    Candidate best = NO_CANDIDATE;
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

    [[dont_unroll]] for (int j = 0; j < steps; ++j) {
        if (wins(best, j)) {
            pivot_rows[j] = best.row;
            EACH(r, ROWS_PER_THREAD) if (best.row == r * THREADS + THREAD) {
                EACH(k, WIDTH) pivot_row[k] = x[r][k];
                is_candidate[r] = false;
            }
#if TALL
            if (best.row >= REGISTER_ROWS) {
                EACH(k, WIDTH) pivot_row[k] = load_element(best.row, j + k);
            }
            won_steps |= 1u << j;
#endif
        }
        barrier();

        Pivot pivot = make_pivot(pivot_row[0]);
        if (THREAD == j) own_pivot = pivot_row[0];
        if (j + THREAD < width && pivot_rows[j] < REGISTER_ROWS) {
            store_a(offset_of(pivot_rows[j], j + THREAD), pivot_row[THREAD]);
        }
        best = NO_CANDIDATE;
        if (THREAD < rows) {
            T multipliers[ROWS_PER_THREAD];
            EACH(r, ROWS_PER_THREAD) {
                multipliers[r] = divide_by_pivot(x[r][0], pivot);
                if (is_candidate[r]) store_a(offset_of(r * THREADS + THREAD, j), multipliers[r]);
            }
            EACH(k, WIDTH - 1) {
                T u = pivot_row[k + 1];
                EACH(r, ROWS_PER_THREAD) x[r][k] = minus_product(x[r][k + 1], multipliers[r], u);
            }
            EACH(r, ROWS_PER_THREAD) {
                if (is_candidate[r]) update_best(best, x[r][0], r * THREADS + THREAD, j + 1);
            }
        }
#if TALL
        for (int row = REGISTER_ROWS + THREAD; row < rows; row += THREADS) {
            if (was_pivot(row, won_steps)) continue;
            T y[WIDTH];
            EACH(k, WIDTH) y[k] = load_element(row, j + k);
            y[0] = divide_by_pivot(y[0], pivot);
            EACH(k, WIDTH - 1) y[k + 1] = minus_product(y[k + 1], y[0], pivot_row[k + 1]);
            EACH(k, WIDTH) if (j + k < width) store_a(offset_of(row, j + k), y[k]);
            update_best(best, y[1], row, j + 1);
        }
#endif
    }

    if (THREAD < steps) {
        int row = position_after(pivot_rows[THREAD], THREAD);
#if LAPACK_PIVOTS
        store_pivots(pivots_start + THREAD, first_row + row);
#else
        // A swap negates the determinant.
        store_pivots(pivots_start + THREAD, row == THREAD ? own_pivot : -own_pivot);
#endif
    }
    return move_of(min(THREAD % WIDTH, steps - 1), steps);
}
