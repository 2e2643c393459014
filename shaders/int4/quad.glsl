// One span of each of four neighbouring rows of W, with their coefficients as they are stored.
#include "core/each.glsl"
#include "int4/read.glsl"

struct Quad {
    uvec4 words[4];
    uvec4 pairs[COEFFICIENT_BYTES / 2];
};

// `n` is a multiple of 4. Rows past the end of W repeat others, and their sums must be dropped.
Quad load_quad(index_t n, index_t span) {
    Quad quad;
    EACH(r, 4) quad.words[r] = load_span(min(n + r, p.outputs - 1), span);
    index_t at = coefficient_index(min(n, (p.outputs - 1) & ~3), span);
    EACH(i, COEFFICIENT_BYTES / 2) quad.pairs[i] = load_words_coefficients(at + 4 * i);
    return quad;
}

vec2 pair_of(Quad quad, int r) {
#if COEFFICIENT_BYTES == 2
    return unpackHalf2x16(quad.pairs[0][r]);
#else
    return uintBitsToFloat(r % 2 == 0 ? quad.pairs[r / 2].xy : quad.pairs[r / 2].zw);
#endif
}
