// A workgroup factors a column-major panel of up to WIDTH columns, with partial pivoting. Rows stay
// where they are, and `moves` gets the (from, to) pairs that will put them in order.
//
// A thread keeps ROWS rows in registers. Each step stores their first element and moves the others
// down by one, so that the loop needs no unrolling. With TALL, further rows are updated in memory.
#include "linalg/elimination.glsl" a_t

#define T a_t
#define HELD (ROWS * THREADS)

shared T pivot_row[WIDTH];
shared Pivot shared_pivot;
shared int winning[WIDTH];
shared int sources[WIDTH];  // the pivot's row at each step

index_t origin;
index_t at(int row, int column) { return origin + column * p.pitch + row; }

// A row from `column` on. Past the panel's edge it repeats the last element, which nothing stores.
T[WIDTH] load_row(int row, int column) {
    T x[WIDTH];
    EACH(k, WIDTH) x[k] = load_a(at(row, min(column + k, int(p.width) - 1)));
    return x;
}

// Keeps the size and the row of this thread's best pivot.
void consider(inout ivec2 best, T x, int row) {
    if (size_bits(x) > best.x) best = ivec2(size_bits(x), row);
}

// Whether a row was the pivot's at one of these steps, a bit for each.
bool was_taken(int row, uint steps) {
    for (; steps != 0u; steps &= steps - 1u) {
        if (sources[findLSB(steps)] == row) return true;
    }
    return false;
}

// Rows that go to the top leave gaps below, which the rows that they push out fill.
void finish(index_t matrix, T pivot) {
    int width = int(p.width), place = sources[THREAD];
    store_moves(matrix * 2 * WIDTH + THREAD, uvec2(place, THREAD));
    // This is where a sequence of swaps would have found the row. Each swap negates the determinant.
    while (place < THREAD) place = sources[place];
    store_pivots(matrix * p.pivots_stride + THREAD, place == THREAD ? pivot : -pivot);

    bool pushed_out = true;
    for (int j = 0; j < width; ++j) pushed_out = pushed_out && sources[j] != THREAD;
    place = THREAD;
    while (pushed_out && place < width) place = sources[place];
    store_moves(matrix * 2 * WIDTH + width + THREAD, uvec2(THREAD, place));
}

void run(index_t matrix) {
    int width = int(p.width), rows = int(p.rows);
    origin = matrix * p.matrix_stride;
    if (THREAD < WIDTH) winning[THREAD] = -1;

    T x[ROWS][WIDTH], own_pivot;
    bool waiting[ROWS];
    ivec2 best = ivec2(-1);
    EACH(r, ROWS) x[r] = load_row(min(r * THREADS + THREAD, rows - 1), 0);
    EACH(r, ROWS) {
        waiting[r] = r * THREADS + THREAD < rows;
        if (waiting[r]) consider(best, x[r][0], r * THREADS + THREAD);
    }
#if TALL
    uint won = 0u;
    for (int row = HELD + THREAD; row < rows; row += THREADS) consider(best, load_a(at(row, 0)), row);
#endif
    barrier();

    [[dont_unroll]] for (int j = 0; j < width; ++j) {
        int own_bid = bid(best.x, THREAD, THREADS), best_bid = subgroupMax(own_bid);
        if (own_bid == best_bid) atomicMax(winning[j], own_bid);
        barrier();
        if (own_bid == winning[j]) {
            sources[j] = best.y;
            EACH(r, ROWS) if (best.y == r * THREADS + THREAD) {
                pivot_row = x[r];
                waiting[r] = false;
            }
#if TALL
            if (best.y >= HELD) pivot_row = load_row(best.y, j);
            won |= 1u << j;
#endif
            shared_pivot = as_pivot(pivot_row[0]);
        }
        barrier();

        T above[WIDTH] = pivot_row;
        Pivot pivot = shared_pivot;
        if (THREAD == j) own_pivot = above[0];
        if (j + THREAD < width && sources[j] < HELD) store_a(at(sources[j], j + THREAD), pivot_row[THREAD]);
        best = ivec2(-1);
        EACH(r, ROWS) {
            T multiple = quotient(x[r][0], pivot);
            if (waiting[r]) store_a(at(r * THREADS + THREAD, j), multiple);
            EACH(k, WIDTH - 1) x[r][k] = x[r][k + 1] - times(multiple, above[k + 1]);
            if (waiting[r]) consider(best, x[r][0], r * THREADS + THREAD);
        }
#if TALL
        for (int row = HELD + THREAD; row < rows; row += THREADS) {
            if (was_taken(row, won)) continue;
            T y[WIDTH] = load_row(row, j);
            y[0] = quotient(y[0], pivot);
            EACH(k, WIDTH - 1) y[k + 1] -= times(y[0], above[k + 1]);
            EACH(k, WIDTH) if (j + k < width) store_a(at(row, j + k), y[k]);
            consider(best, y[1], row);
        }
#endif
    }
    if (THREAD < width) finish(matrix, own_pivot);
}
