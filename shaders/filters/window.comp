// Combines the taps of a window around each element: a correlation, a mean, a minimum or a maximum.
//
// x is (batch, AXES axes that the window spans, p.inner). A thread computes ITEMS consecutive
// results along the last of those axes, as work_t. For each row of the window it slides along one
// line of x and keeps the values in registers, so that each load serves ITEMS results.
//
// The rows are cut into segments of SEGMENT taps. With SPLIT, a launch takes p.launch_segments of
// them from p.step on, and `partial` carries the totals from one launch to the next.
//
//   VECTOR      the lines are contiguous and aligned, so four elements are one access
//   EXACT       round each product and add in order, as SciPy does, since the result is truncated
//   SKIPS_ZERO  a weight of zero ignores its element, even a NaN
//   MASKED      `footprint` says which taps count
//   STRUCTURED  `weights` is added to the elements, before a minimum or maximum
#include "core/convert.glsl" work_t
#include "core/convert.glsl" x_t
#include "filters/boundary.glsl"
#include "math/divide.glsl" DIVIDEND
#include "reduce/order.glsl" work_t

#define CORRELATE 0
#define MEAN 1
#define MINIMUM 2
#define MAXIMUM 3

#define LAST (AXES - 1)
#define LENGTH p.shape[LAST].value
#define ROW_TAPS p.window[LAST].value

work_t totals[ITEMS];
work_t values[ITEMS + 4];

// Loads `count` values from position i of a line. `line` is the index in x of the line's start, or
// is negative if the whole line is the constant.
void load_values(int slot, int count, index_t line, index_t i) {
    if (line >= 0 && i >= 0 && i + count <= LENGTH) {
#if VECTOR
        [[unroll]] for (int j = 0; j < count; j += 4) {
            x_t four[4] = load4_x(line + i + j);
            [[unroll]] for (int c = 0; c < 4; ++c) values[slot + j + c] = work_t(four[c]);
        }
#else
        [[unroll]] for (int j = 0; j < count; ++j) {
            values[slot + j] = work_t(load_x(line + (i + j) * p.inner));
        }
#endif
        return;
    }
    [[unroll]] for (int j = 0; j < count; ++j) {
        index_t source = source_index(i + j, LAST);
        work_t value = work_t(load_x(max(line, 0) + max(source, 0) * p.inner));
        values[slot + j] = line < 0 || source < 0 ? p.cval : value;
    }
}

work_t combine(work_t total, work_t value) {
#if OPERATION < MINIMUM
    return total + value;
#elif INTEGER
    return OPERATION == MAXIMUM ? max(total, value) : min(total, value);
#else
    bool wins = OPERATION == MAXIMUM ? value > total : value < total;
    return wins || isnan(value) ? value : total;
#endif
}

// Applies one tap to every result. The first result's element is values[slot].
void apply_tap(index_t tap, int slot) {
#if MASKED
    if (!load_footprint(tap)) return;
#endif
#if OPERATION == CORRELATE || STRUCTURED
    weights_t weight = load_weights(tap);
#endif
#if SKIPS_ZERO
    // SciPy's threshold is the epsilon of float64.
    if (abs(weight) <= weights_t(2.220446049250313e-16)) return;
#endif
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        work_t value = values[slot + j];
#if STRUCTURED
        // SciPy adds in the input's dtype, which may wrap around, except at the first tap.
        work_t height = OPERATION == MAXIMUM ? weight : -weight;
        value = tap == p.first_tap ? value + height
                                   : work_t(TO_INPUT(TO_INPUT(value) + TO_INPUT(height)));
#endif
#if OPERATION != CORRELATE
        totals[j] = combine(totals[j], value);
#elif EXACT || INTEGER
        totals[j] += value * weight;
#else
        totals[j] = fma(value, work_t(weight), totals[j]);
#endif
    }
}

// The start in x of the line that a row of the window covers, or -1.
index_t line_of(index_t row, index_t position[AXES], index_t start) {
    index_t stride = LENGTH * p.inner;
    bool is_constant = false;
    [[unroll]] for (int axis = LAST - 1; axis >= 0; --axis) {
        index_t tap;
        row = divmod(row, p.window[axis], tap);
        index_t source = source_index(position[axis] + tap - p.before[axis], axis);
        is_constant = is_constant || source < 0;
        start += source * stride;
        stride *= p.shape[axis].value;
    }
    return is_constant ? -1 : start;
}

void apply_segment(index_t segment, index_t position[AXES], index_t start) {
    index_t part, row = divmod(segment, p.row_segments, part);
    index_t line = line_of(row, position, start);
    // Starting p.lead taps early aligns the loads.
    index_t k = part * SEGMENT - p.lead, end = min(k + SEGMENT, ROW_TAPS);
    index_t first = position[LAST] - p.before[LAST];
    load_values(0, ITEMS, line, first + k);
    [[dont_unroll]] for (; k < end; k += 4) {
        load_values(ITEMS, 4, line, first + k + ITEMS);
        [[unroll]] for (int j = 0; j < 4; ++j) {
            if (k + j >= 0 && k + j < end) apply_tap(row * ROW_TAPS + k + j, j);
        }
        [[unroll]] for (int j = 0; j < ITEMS; ++j) values[j] = values[j + 4];
    }
}

result_t finished(work_t total) {
#if OPERATION == MEAN && INTEGER
    total /= work_t(ROW_TAPS);
#elif OPERATION == MEAN && COMPLEX
    total = work_t(op_divide(total.x, DIVIDEND(ROW_TAPS)), op_divide(total.y, DIVIDEND(ROW_TAPS)));
#elif OPERATION == MEAN
    total = op_divide(total, work_t(ROW_TAPS));
#endif
    return TO_RESULT(total);
}

// Stores the first `count` totals, or all, from index `at` on.
void store_totals(index_t at, index_t count) {
#if VECTOR
    [[unroll]] for (int j = 0; j < ITEMS; j += 4) {
        result_t four[4];
        [[unroll]] for (int c = 0; c < 4; ++c) four[c] = finished(totals[j + c]);
        if (j < count) store4_result(at + j, four);
    }
#else
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        if (j < count) store_result(at + j * p.inner, finished(totals[j]));
    }
#endif
}

void run(index_t group) {
    // Threads run across a strip of the inner axis and then along the lines, so that those which
    // share elements run at about the same time.
    index_t column, chunk, strip, position[AXES];
    index_t rest = divmod(group * THREADS + THREAD, p.strip_width, column);
    rest = divmod(divmod(rest, p.line_chunks, chunk), p.strips, strip);
    column += strip * p.strip_width.value;
    if (rest >= p.lines || column >= p.inner) return;
    position[LAST] = chunk * ITEMS;
    index_t at = (rest * LENGTH + position[LAST]) * p.inner + column;
    index_t count = LENGTH - position[LAST];
    [[unroll]] for (int axis = LAST - 1; axis >= 0; --axis) {
        rest = divmod(rest, p.shape[axis], position[axis]);
    }

    work_t identity = work_t(0);
    if (OPERATION >= MINIMUM) identity = worst_value(identity, OPERATION == MAXIMUM);
    [[unroll]] for (int j = 0; j < ITEMS; ++j) totals[j] = identity;
#if SPLIT
    index_t segment = p.step, end = min(p.step + p.launch_segments, p.segments);
    work_t earlier[ITEMS];
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        earlier[j] = identity;
        if (p.step > 0 && j < count) earlier[j] = load_partial(at + j * p.inner);
        if (EXACT != 0) totals[j] = earlier[j];
    }
#else
    index_t segment = 0, end = p.segments;
#endif
    [[dont_unroll]] for (; segment < end; ++segment) {
        apply_segment(segment, position, rest * p.batch_stride + column);
    }
#if SPLIT
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        // Summing each launch's taps apart limits the rounding error.
        if (EXACT == 0) totals[j] = combine(earlier[j], totals[j]);
        if (j < count) store_partial(at + j * p.inner, totals[j]);
    }
    if (end < p.segments) return;
#endif
    store_totals(at, count);
}
