// The inverse of pack.comp.
#include "morphology/quads.glsl"

void run(index_t group) {
    index_t quad, row = divmod(group * THREADS + THREAD, p.quads, quad);
    if (row >= p.rows) return;
    uint bits = load_bits(row * p.words + (quad >> 3)) >> 4 * int(quad & 7);
    result_t values[4];
    [[unroll]] for (int k = 0; k < 4; ++k) values[k] = (bits >> k & 1u) != 0u;
    store_quad(row, 4 * quad, values);
}
