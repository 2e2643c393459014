// Reads the operands `nibbles` and `coefficients`.
#include "int4/weight.glsl"

uvec4 load_span(index_t row, index_t span) {
#if TEXTURE
    return load_texel_words_nibbles(ivec3(span, row, 0));
#else
    return load_words_nibbles(4 * (row * span_count() + span));
#endif
}

vec2 load_pair(index_t row, index_t span) {
    index_t at = coefficient_index(row, span);
    return vec2(load_coefficients(at), load_coefficients(at + 1));
}
