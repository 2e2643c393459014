// A thread takes four channels of one window: their GREATEST, or else their mean.
#include "math/bits.glsl" x_t
#include "nn/planes.glsl"

// The part of a window that lies in `x` along one axis, and what it counts for in a mean.
struct Span { index_t start, end, count; };

Span span_of(int axis, index_t i, index_t results) {
    index_t size = p.sizes[axis];
    if (p.adaptive != 0) {
        index_t start = i * size / results, end = ((i + 1) * size + results - 1) / results;
        return Span(start, end, end - start);
    }
    index_t start = i * p.stride[axis] - p.padding[axis], gap = p.dilation[axis];
    index_t end = min(start + (p.window[axis] - 1) * gap + 1, size + p.padding[axis]);
    index_t padded = end - start;
    if (start < 0) start += (gap - 1 - start) / gap * gap;
    end = min(end, size);
    return Span(start, end, p.count_padding != 0 ? padded : end - start);
}

void run(index_t group) {
    index_t number, quad = divmod(group * THREADS + THREAD, p.pixels, number);
    if (4 * quad >= p.outputs) return;
    Pixel at = pixel_of(number);
    Span rows = span_of(0, at.row, p.rows.value), columns = span_of(1, at.column, p.columns.value);
    x_t y[4];
    [[unroll]] for (int k = 0; k < 4; ++k) y[k] = GREATEST != 0 ? negated(infinity(x_t(0))) : x_t(0);
    for (index_t row = rows.start; row < rows.end; row += p.dilation[0]) {
        for (index_t column = columns.start; column < columns.end; column += p.dilation[1]) {
            x_t x[4] = load_quad(Pixel(at.image, row, column), quad);
            [[unroll]] for (int k = 0; k < 4; ++k) {
#if GREATEST
                y[k] = !is_nan(y[k]) && (is_nan(x[k]) || x[k] > y[k]) ? x[k] : y[k];
#else
                y[k] += x[k];
#endif
            }
        }
    }
#if !GREATEST
    x_t count = p.divisor != 0 ? x_t(p.divisor) : x_t(rows.count) * x_t(columns.count);
    [[unroll]] for (int k = 0; k < 4; ++k) y[k] /= count;
#endif
    store_quad(at, quad, y);
}
