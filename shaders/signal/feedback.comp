// The feedback of a filter whose state does not fit in registers, in place: each sample of y, once
// it is final, is multiplied by a[k] and subtracted from the sample k places later.
//
// A workgroup takes one row of y, of p.size + p.order numbers, and piece p.step of its samples.
// The last p.order numbers end as the filter's state.
#include "signal/times.glsl" y_t

void run(index_t group) {
    index_t row = group * (p.size + p.order), first = index_t(p.step) * p.samples;
    for (index_t t = first; t < min(first + p.samples, p.size); ++t) {
        y_t y = load_y(row + t);
        for (index_t k = THREAD + 1; k <= p.order; k += THREADS) {
            store_y(row + t + k, load_y(row + t + k) - times(load_a(k), y));
        }
        groupMemoryBarrier();
        barrier();
    }
}
