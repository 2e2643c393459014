// For shaders in which a thread writes a quad: four neighbouring pixels of `result`. A row has
// p.width pixels in p.quads quads, and there are p.rows rows.

void store_quad(index_t row, index_t x, result_t values[4]) {
    index_t at = row * p.width + x;
    if ((p.width & 3) == 0) {
        store4_result(at, values);
        return;
    }
    [[unroll]] for (int k = 0; k < 4; ++k) {
        if (x + k < p.width) store_result(at + k, values[k]);
    }
}
