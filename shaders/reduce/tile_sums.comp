// Partial sums along the rows and the columns of a matrix, from one pass over it. A workgroup takes
// a tile of THREADS rows and 4 * SUBGROUP columns, and each of its subgroups takes SUBGROUP of the
// rows. No sum's order depends on which others are computed with it.
//
// vkarray/_compiler/tile_sums.py generates "program". Its `fetch` loads a cursor's four elements.
// Its `evaluate` stores any elementwise results, and sets `termsN` for each sum N. EACH_SUM(f)
// expands to f(N, whether the sum is along rows). The result `partialsN` has the shape
// (tiles, rows) if it is, and otherwise (tiles, columns).
#include "core/each.glsl"
#include "core/thread_index.glsl"
#include "elementwise/cursor.glsl"
#include "reduce/shuffle.glsl"
#include "program"

shared Sum4 shared_sums[THREADS];

// Adds the first `count` terms of this subgroup's row i. Along rows, lane i keeps the sum in
// sums.x. Otherwise `sums` has those of the thread's four columns.
Sum4 add_row(Sum4 sums, Sum4 terms, bool along_rows, int i, int count) {
    if (!along_rows) return sums + terms;
    terms = mix(Sum4(0), terms, lessThan(ivec4(0, 1, 2, 3), ivec4(count)));
    Sum sum = (terms.x + terms.y) + (terms.z + terms.w);
    [[unroll]] for (int step = 1; step < SUBGROUP; step *= 2) {
        sum += from_lane(sum, gl_SubgroupInvocationID ^ step);
    }
    return gl_SubgroupInvocationID == i ? Sum4(sum) : sums;
}

// Adds the values of one lane in every subgroup. The first subgroup gets the result.
Sum4 sum_over_subgroups(Sum4 x) {
    barrier();
    shared_sums[THREAD_INDEX] = x;
    barrier();
    if (gl_SubgroupID == 0) {
        for (int i = THREAD_INDEX + SUBGROUP; i < THREADS; i += SUBGROUP) x += shared_sums[i];
    }
    return x;
}

void run(index_t group) {
    index_t tile_x, tile_y = divmod(group, p.tiles_across, tile_x);
    index_t first_row = tile_y * THREADS + int(gl_SubgroupID) * SUBGROUP;
    index_t column = 4 * (tile_x * SUBGROUP + int(gl_SubgroupInvocationID));
    int count = int(min(p.columns - column, index_t(4)));
    int rows = int(min(p.rows - first_row, index_t(SUBGROUP)));

    // A thread past the last column loads the first ones, and does not use them.
    Cursor c;
    c.coords[1] = count > 0 ? column : 0;
    c.step = 1;
    c.count = max(count, 1);

#define DECLARE(n, along_rows) Sum4 sums##n = Sum4(0);
    EACH_SUM(DECLARE)
#define ADD_ROW(n, along_rows) sums##n = add_row(sums##n, terms##n, along_rows, i, count);
    [[dont_unroll]] for (int i = 0; i < rows; ++i) {
        c.coords[0] = first_row + i;
        if (count > 0) evaluate(c, fetch(c));
        EACH_SUM(ADD_ROW)
    }

    index_t row = tile_y * THREADS + THREAD_INDEX;
#define STORE(n, along_rows) \
    if (along_rows) { \
        if (row < p.rows) store_partials##n(tile_x * p.rows + row, sums##n.x); \
    } else { \
        Sum4 sums = sum_over_subgroups(sums##n); \
        EACH(k, 4) if (gl_SubgroupID == 0 && k < count) { \
            store_partials##n(tile_y * p.columns + column + k, sums[k]); \
        } \
    }
    EACH_SUM(STORE)
}
