// Lays a weight out as kernels/conv2d/packing.py describes. A thread takes one term of eight outputs,
// and neighbouring threads read neighbouring terms.
// If there is an `affine`, it gets scales of one, and the bias or zeros as shifts.

void run(index_t group) {
    index_t number, first = 8 * divmod(group * THREADS + THREAD, p.rows, number);
    if (first >= p.pitch) return;
    // The row of zeros comes out as the first term of a further chunk.
    index_t down, right, in_chunk;
    index_t channel = divmod(divmod(number, p.window[1], right), p.window[0], down);
    index_t chunk = divmod(channel, p.chunk, in_chunk);
    index_t row = ((chunk * p.window[0].value + down) * p.window[1].value + right) * p.chunk.value + in_chunk;
    index_t start = channel * p.steps[1] + down * p.steps[2] + right * p.steps[3];
    weight_t values[2][4];
    [[unroll]] for (int k = 0; k < 8; ++k) {
        values[k / 4][k % 4] = weight_t(0);
        if (first + k < p.outputs && channel < p.channels) {
            values[k / 4][k % 4] = load_weight(start + (first + k) * p.steps[0]);
        }
    }
    store4_packed(row * p.pitch + first, values[0]);
    store4_packed(row * p.pitch + first + 4, values[1]);
#ifdef affine_t
    if (number != 0) return;
    [[unroll]] for (int k = 0; k < 8; ++k) {
        store_affine(first + k, affine_t(1));
#ifdef bias_t
        store_affine(p.pitch + first + k, affine_t(load_bias(min(first + k, p.outputs - 1) * p.bias_step)));
#else
        store_affine(p.pitch + first + k, affine_t(0));
#endif
    }
#endif
}
