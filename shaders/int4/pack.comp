// Writes `nibbles`, a span a thread: the levels nearest to the weights `x` or, unless FIT, those in
// its bytes, whose high nibble comes first.
#include "int4/weight.glsl"

#if FIT
uint nibble_at(index_t row, index_t span, int i) {
    index_t at = coefficient_index(row, span);
    float scale = load_coefficients(at), offset = load_coefficients(at + 1);
    float q = scale > 0.0 ? (load_x(row * p.features + 32 * span + i) - offset) / scale : 0.0;
    // A NaN is refused later, but converting one is undefined.
    return q > -8.0 ? uint(min(roundEven(q), 7.0) + 8.0) : 0u;
}
#else
uint nibble_at(index_t row, index_t span, int i) {
    uint pair = load_x(row * ((p.features + 1) >> 1) + 16 * span + (i >> 1));
    return (i & 1) == 0 ? pair >> 4 : pair & 15u;
}
#endif

uint word_at(index_t row, index_t span, int first) {
    uint word = 0u;
    for (int i = 0; i < 8; ++i)
        word |= (32 * span + first + i < p.features ? nibble_at(row, span, first + i) : 8u) << 4 * i;
    return word;
}

void run(index_t group) {
    index_t at = group * THREADS + THREAD, span, row = divmod(at, p.spans, span);
    if (row >= p.outputs) return;
    uint words[4];
    for (int w = 0; w < 4; ++w) words[w] = word_at(row, span, 8 * w);
#if TEXTURE
    store_texel_nibbles(ivec3(span, row, 0), words);
#else
    store4_nibbles(4 * at, words);
#endif
}
