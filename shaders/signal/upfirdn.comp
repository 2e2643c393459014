// Polyphase resampling. Result m is element p.start + m * p.down of the convolution of `taps` with
// x, after p.up - 1 zeros are put behind each sample. Only the taps that meet a sample are read.
//
// x has the shape (outer, p.size, inner), and `sums` (splits, outer, p.result_size, inner). A
// thread sums one split, of at most p.split_taps products, for one result.
#include "signal/times.glsl" x_t

void run(index_t group) {
    index_t id = group * THREADS + THREAD, inner, m, outer, in_period, phase;
    if (id >= p.count) return;
    index_t row = divmod(divmod(id, p.inner, inner), p.result_size, m);
    index_t split = divmod(row, p.outer, outer);
    // m * p.down may overflow, so whole periods of p.up results are taken out first.
    index_t newest = divmod(m, p.up, in_period) * p.down;
    newest += divmod(in_period * p.down + p.start, p.up, phase);

    index_t unused, phase_taps = divmod(p.tap_count - phase + p.up.value - 1, p.up, unused);
    index_t begin = max(split * p.split_taps, newest - p.size + 1);
    index_t end = min(min((split + 1) * p.split_taps, phase_taps), newest + 1);
    index_t signal = outer * p.x_strides[0] + inner * p.x_strides[2];
    x_t sum = x_t(0);
    for (index_t k = begin; k < end; ++k) {
        x_t value = load_x(signal + (newest - k) * p.x_strides[1]);
        sum += times(load_taps(phase + k * p.up.value), value);
    }
    store_sums(id, sum);
}
