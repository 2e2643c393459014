// Reads the dense matrix `x`, whose rows have `p.features` elements, eight at a time.

// Elements past the end of the row are 0. Unless RAGGED, rows are whole spans and k is inside one.
float[8] load_eight(index_t row, index_t k) {
    index_t at = row * p.features + k;
#if RAGGED
    if ((p.features & 7) != 0 || k >= p.features) {
        float values[8];
        [[unroll]] for (int i = 0; i < 8; ++i) values[i] = k + i < p.features ? load_x(at + i) : 0.0;
        return values;
    }
#endif
#if X_BYTES == 2
    uvec4 words = load_words_x(at);
    vec4 low = vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
    vec4 high = vec4(unpackHalf2x16(words.z), unpackHalf2x16(words.w));
#else
    vec4 low = uintBitsToFloat(load_words_x(at)), high = uintBitsToFloat(load_words_x(at + 4));
#endif
    return float[8](low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w);
}
