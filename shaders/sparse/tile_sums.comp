// The first pass of a CSR product. A workgroup takes TILE steps of the merge path. It puts the term
// of each entry in shared memory, and then a thread sums each row's terms. The rows that end in the
// tile go to `result`, and the one that continues goes to `carries`.
//
// Above the terms are two levels of partial sums, each of ITEMS values of the level below. So even
// a row that fills the tile takes a thread only a few dozen additions.
//
// Without the operand x, it sums the entries themselves. Every index is clamped.
#include "sparse/sums.glsl"

#define TOP_SIZE (LANES / ITEMS)
shared result_t terms[(TILE + LANES + TOP_SIZE) * WIDTH];
#define TERM(i) terms[(i) * WIDTH + THREAD % WIDTH]

result_t times(result_t a, result_t b) {
#if LOGICAL
    return a && b;
#elif COMPLEX
    return result_t(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
#else
    return a * b;
#endif
}

void load_terms(index_t first, int count, index_t column) {
    // All loads are unconditional, so that they are in flight together. The terms past `count`
    // repeat the last one, and no row includes them.
    result_t values[ITEMS];
    index_t rows[ITEMS];
    [[unroll]] for (int k = 0; k < ITEMS; ++k) {
        index_t at = first + min(k * LANES + LANE, count - 1);
        values[k] = load_data(at);
#ifdef x_t
        rows[k] = clamp(index_t(load_indices(at)), 0, p.x_rows - 1);
#endif
    }
    [[unroll]] for (int k = 0; k < ITEMS; ++k) {
#ifdef x_t
        values[k] = times(values[k], load_x(element_at(rows[k], column)));
#endif
    }
    [[unroll]] for (int k = 0; k < ITEMS; ++k) TERM(k * LANES + LANE) = values[k];
}

result_t block_sum(int first) {
    result_t sum = TERM(first);
    [[unroll]] for (int k = 1; k < ITEMS; ++k) sum = PLUS(sum, TERM(first + k));
    return sum;
}

void add_range(inout result_t sum, int begin, int end) {
    [[dont_unroll]] for (int i = begin; i < end; ++i) sum = PLUS(sum, TERM(i));
}

// The sum of the terms from `begin` up to `end`. Whole blocks come from the level above.
result_t range_sum(int begin, int end) {
    result_t sum = result_t(0);
    int base = 0;
    [[unroll]] for (int level = 0; level < 2; ++level) {
        if (end - begin < 2 * ITEMS) break;
        int first_block = (begin + ITEMS - 1) / ITEMS, end_block = end / ITEMS;
        add_range(sum, base + begin, base + first_block * ITEMS);
        add_range(sum, base + end_block * ITEMS, base + end);
        begin = first_block;
        end = end_block;
        base = TILE + level * LANES;
    }
    add_range(sum, base + begin, base + end);
    return sum;
}

// Where a row's entries begin and end, counted from the tile's `first` entry.
ivec2 row_range(index_t row, index_t last_row, index_t first, int count) {
    index_t begin = index_t(load_indptr(min(row, last_row)));
    index_t end = index_t(load_indptr(min(min(row, last_row) + 1, p.rows)));
    return ivec2(clamp(begin, first, first + count) - first,
                 clamp(end, first, first + count) - first);
}

void run(index_t group) {
    index_t column, tile = tile_and_column(group, column);
    index_t start = tile * TILE, entries = p.steps - p.rows;
    index_t row = first_row(tile), last_row = min(first_row(tile + 1), row + TILE);
    index_t first = clamp(start - row, 0, entries);
    index_t end = min(min(start + TILE, p.steps) - last_row, entries);
    int count = int(clamp(end - first, 0, TILE));

    // The ranges are loaded two rows ahead, which hides their latency.
    row += LANE;
    ivec2 range = row_range(row, last_row, first, count);
    ivec2 next_range = row_range(row + LANES, last_row, first, count);
    if (count > 0) load_terms(first, count, min(column, p.columns - 1));
    barrier();
    TERM(TILE + LANE) = block_sum(LANE * ITEMS);
    barrier();
    if (LANE < TOP_SIZE) TERM(TILE + LANES + LANE) = block_sum(TILE + LANE * ITEMS);
    barrier();

    if (column >= p.columns) return;
    [[dont_unroll]] for (; row <= last_row; row += LANES) {
        result_t sum = range_sum(range.x, range.y);
        if (row < last_row) store_result(element_at(row, column), sum);
        else store_carries(element_at(tile, column), sum);
        range = next_range;
        if (row + 2 * LANES <= last_row) {
            next_range = row_range(row + 2 * LANES, last_row, first, count);
        }
    }
}
