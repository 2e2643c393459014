// Loads the activations for the GEMV shaders, eight elements at a time. Rows have p.features
// elements, and start at multiples of 8. PARTIAL_BLOCK says that p.features is not a multiple of
// 32. This file is expanded once per operand, to define load8_x and so on.

// With PARTIAL_BLOCK, elements past the end of the row are 0. Otherwise k must be inside the row.
float[8] PER_OPERAND(load8_)(index_t row, index_t k) {
#if PARTIAL_BLOCK
    index_t pitch = (p.features + 7) & ~7, index = row * pitch + min(k, pitch - 8);
#else
    index_t index = row * p.features + k;
#endif
#if BYTES == 2
    uvec4 words = PER_OPERAND(load_words_)(index);
    vec4 low = vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
    vec4 high = vec4(unpackHalf2x16(words.z), unpackHalf2x16(words.w));
#else
    vec4 low = uintBitsToFloat(PER_OPERAND(load_words_)(index)),
        high = uintBitsToFloat(PER_OPERAND(load_words_)(index + 4));
#endif
    float values[8] = float[8](low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w);
#if PARTIAL_BLOCK
    [[unroll]] for (int i = 0; i < 8; ++i) values[i] = k + i < p.features ? values[i] : 0.0;
#endif
    return values;
}
