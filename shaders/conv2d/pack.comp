// Lays a weight out as kernels/conv2d_packing.py describes. A thread takes four terms of one output.
// If there is an `affine`, it gets scales of one, and the bias or zeros as shifts.

void run(index_t group) {
    index_t column, first = 4 * divmod(group * THREADS + THREAD, p.pitch, column);
    [[unroll]] for (int k = 0; k < 4; ++k) {
        index_t term = first + k, channel, down, right;
        index_t slice = divmod(term, p.chunk, channel);
        channel += p.chunk.value * divmod(divmod(slice, p.window[1], right), p.window[0], down);
        weight_t value = weight_t(0);
        if (column < p.outputs && channel < p.channels) {
            value = load_weight(column * p.steps[0] + channel * p.steps[1] + down * p.steps[2] + right * p.steps[3]);
        }
        if (term <= p.terms) store_packed(term * p.pitch.value + column, value);
    }
#ifdef affine_t
    if (first != 0) return;
    affine_t shift = affine_t(0);
#ifdef bias_t
    if (column < p.outputs) shift = affine_t(load_bias(column * p.bias_step));
#endif
    store_affine(column, affine_t(1));
    store_affine(p.pitch.value + column, shift);
#endif
}
