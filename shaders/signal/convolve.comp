// Direct convolution in RANK dimensions. sums[split][i] is the sum of taps[k] * x[p.start + i - k]
// over the k of one split of the taps. x is not padded with zeros, because an infinite tap would
// turn those into NaN.
//
// A thread computes ITEMS consecutive results of a row, which lies along the last axis. It sums at
// most BLOCK taps before it adds them to its totals, which limits rounding error.
//
// Each split has p.count results, in rows of p.row_size. p.grid is their shape, but counts threads
// along the last axis.
#include "signal/times.glsl" x_t

#define LAST (RANK - 1)

// Where the current rows of x and of the taps start.
index_t x_row, tap_row;

// Adds taps k up to `end` to the results from `first` on, with a bounds check on every load of x.
void add_checked(inout x_t sums[ITEMS], index_t first, index_t k, index_t end) {
    [[dont_unroll]] for (; k < end; ++k) {
        x_t tap = load_taps(tap_row + k);
        [[unroll]] for (int j = 0; j < ITEMS; ++j) {
            index_t at = first + j - k;
            x_t term = times(tap, load_x(x_row + clamp(at, 0, p.x_shape[LAST] - 1)));
            sums[j] += at >= 0 && at < p.x_shape[LAST] ? term : x_t(0);
        }
    }
}

// The same with no checks, for a multiple of ITEMS taps. A sliding window in registers lets each
// loaded value serve ITEMS products.
void add_unchecked(inout x_t sums[ITEMS], index_t first, index_t k, index_t end) {
    x_t window[2 * ITEMS - 1];  // x from first - k - (ITEMS - 1) on
    first += x_row;
    [[unroll]] for (int j = 0; j < ITEMS - 1; ++j) window[j] = load_x(first - k + 1 + j);
    [[dont_unroll]] for (; k < end; k += ITEMS) {
        [[unroll]] for (int j = ITEMS - 2; j >= 0; --j) window[ITEMS + j] = window[j];
        [[unroll]] for (int j = 0; j < ITEMS; ++j) window[j] = load_x(first - k - (ITEMS - 1) + j);
        [[unroll]] for (int step = 0; step < ITEMS; ++step) {
            x_t tap = load_taps(tap_row + k + step);
            [[unroll]] for (int j = 0; j < ITEMS; ++j) {
                sums[j] += times(tap, window[ITEMS - 1 + j - step]);
            }
        }
    }
}

// Adds the taps of a row from `begin` up to `end` to the results from `first` on.
void add_row(inout x_t totals[ITEMS], index_t first, index_t begin, index_t end) {
    // Keep the taps that overlap x for at least one of these results.
    begin = max(begin, first - p.x_shape[LAST] + 1);
    end = min(end, first + ITEMS);
    x_t sums[ITEMS];
    [[dont_unroll]] for (index_t k = begin, next; k < end; k = next) {
        [[unroll]] for (int j = 0; j < ITEMS; ++j) sums[j] = x_t(0);
        index_t unchecked_taps = (min(end, first + 1) - k) & -ITEMS;
        if (first + ITEMS - k <= p.x_shape[LAST] && unchecked_taps > 0) {
            next = k + min(unchecked_taps, BLOCK);
            add_unchecked(sums, first, k, next);
        } else {
            next = min(k + ITEMS, end);
            add_checked(sums, first, k, next);
        }
        [[unroll]] for (int j = 0; j < ITEMS; ++j) totals[j] += sums[j];
    }
}

void run(index_t group) {
    index_t at[RANK], split = group * THREADS + THREAD, result_row = 0;
    [[unroll]] for (int d = LAST; d >= 0; --d) split = divmod(split, p.grid[d], at[d]);
    if (split >= p.splits) return;
    at[LAST] *= ITEMS;

    x_t totals[ITEMS];
    [[unroll]] for (int j = 0; j < ITEMS; ++j) totals[j] = x_t(0);
    index_t k = split * p.split_taps, end = min(k + p.split_taps, p.tap_count);
    [[dont_unroll]] do {
        index_t column = k, row = RANK > 1 ? divmod(k, p.tap_shape[LAST], column) : 0;
        index_t stride = p.x_shape[LAST], count = min(p.tap_shape[LAST].value - column, end - k);
        bool overlaps = true;
        x_row = 0;
        tap_row = k - column;
        [[unroll]] for (int d = LAST - 1; d >= 0; --d) {
            index_t tap;
            row = divmod(row, p.tap_shape[d], tap);
            index_t position = p.start[d] + at[d] - tap;
            overlaps = overlaps && position >= 0 && position < p.x_shape[d];
            x_row += position * stride;
            stride *= p.x_shape[d];
        }
        if (overlaps) add_row(totals, p.start[LAST] + at[LAST], column, column + count);
        k += count;
    } while (RANK > 1 && k < end);

    [[unroll]] for (int d = 0; d < LAST; ++d) result_row = result_row * p.grid[d].value + at[d];
    index_t first = split * p.count + result_row * p.row_size + at[LAST];
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        if (at[LAST] + j < p.row_size) store_sums(first + j, totals[j]);
    }
}
