// Maps values to sort keys: unsigned integers as wide as the dtype, with the low word first, that
// compare as the values do. Equal values have the same key. So do all NaNs, which sort last. Only
// integer operations are used, so no driver can flush subnormals or fold comparisons.
//
// KEY_KIND and KEY_BYTES describe the dtype, and x holds its raw bits. A Component is a real
// number, or half of a complex one. If SIGNED_ZEROS is 1, -0.0 precedes 0.0 rather than ties.

#define Key x_t
#define ALL_ONES 0xffffffffu

#if KEY_KIND == KIND_COMPLEX
#define COMPONENT_BYTES (KEY_BYTES / 2)
#else
#define COMPONENT_BYTES KEY_BYTES
#endif

#if COMPONENT_BYTES == 8
#define Component uvec2
#define SIGN 0x80000000u
#define NAN_KEY uvec2(ALL_ONES)
#define IMAGINARY_NAN_KEY uvec2(0u, ALL_ONES)

uint high_bits(Component bits) { return bits.y; }
Component signed_key(Component bits) { return uvec2(bits.x, bits.y ^ SIGN); }
// Magnitudes above the bits of infinity are NaNs. Negative numbers get keys in reverse order.
Component float_key(Component bits) {
    uint abs_bits = (bits.y & ~SIGN) | uint(bits.x != 0u);
    if (abs_bits > 0x7ff00000u) return NAN_KEY;
    bool is_negative = bits.y >= SIGN && (abs_bits != 0u || SIGNED_ZEROS == 1);
    return is_negative ? ~bits : uvec2(bits.x, bits.y | SIGN);
}
Component float_of(Component key) { return key.y >= SIGN ? signed_key(key) : ~key; }
#else
#define Component uint
#define SIGN (1u << (8 * COMPONENT_BYTES - 1))
#define NAN_KEY (SIGN | SIGN - 1u)
#define IMAGINARY_NAN_KEY (NAN_KEY - 1u)

uint high_bits(Component bits) { return bits; }
Component signed_key(Component bits) { return bits ^ SIGN; }
Component float_key(Component bits) {
    uint abs_bits = bits & ~SIGN;
    // Above the bits of infinity, in float16 or float32.
    if (abs_bits > (COMPONENT_BYTES == 2 ? 0x7c00u : 0x7f800000u)) return NAN_KEY;
    return bits >= SIGN ? SIGN - SIGNED_ZEROS - abs_bits : bits | SIGN;
}
Component float_of(Component key) { return (key >= SIGN ? key : SIGN - SIGNED_ZEROS - key) ^ SIGN; }
#endif

Key key_of(x_t bits) {
#if KEY_KIND == KIND_BOOL
    return min(bits, 1u);
#elif KEY_KIND == KIND_UNSIGNED
    return bits;
#elif KEY_KIND == KIND_SIGNED
    return signed_key(bits);
#elif KEY_KIND == KIND_FLOAT
    return float_key(bits);
#else
#if COMPONENT_BYTES == 8
    Component real = float_key(bits.xy), imaginary = float_key(bits.zw);
#else
    Component real = float_key(bits.x), imaginary = float_key(bits.y);
#endif
    // NumPy's order is a + bj, a + NaNj, NaN + bj, NaN + NaNj. IMAGINARY_NAN_KEY lies above every
    // number's key and below NAN_KEY.
    return imaginary == NAN_KEY && real != NAN_KEY ? Key(real, IMAGINARY_NAN_KEY)
                                                   : Key(imaginary, real);
#endif
}

// The bits of a value that has this key.
x_t value_of(Key key) {
#if KEY_KIND == KIND_BOOL || KEY_KIND == KIND_UNSIGNED
    return key;
#elif KEY_KIND == KIND_SIGNED
    return signed_key(key);
#elif KEY_KIND == KIND_FLOAT
    return float_of(key);
#else
#if COMPONENT_BYTES == 8
    Component low = key.xy, high = key.zw;
#else
    Component low = key.x, high = key.y;
#endif
    return high == IMAGINARY_NAN_KEY ? x_t(float_of(low), float_of(NAN_KEY))
                                     : x_t(float_of(high), float_of(low));
#endif
}

// The key for a descending sort if `flip` is all ones. Floats are negated, so NaNs stay last.
Key key_of(x_t bits, uint flip) {
#if KEY_KIND != KIND_FLOAT && KEY_KIND != KIND_COMPLEX
    return key_of(bits) ^ flip;
#elif KEY_BYTES == 16
    return key_of(bits ^ uvec2(0u, flip & SIGN).xyxy);
#elif COMPONENT_BYTES == 8
    return key_of(bits ^ uvec2(0u, flip & SIGN));
#else
    return key_of(bits ^ (flip & SIGN));
#endif
}

// Whether a key is that of a NaN, which equals nothing.
bool is_nan_key(Key key) {
#if KEY_KIND != KIND_FLOAT && KEY_KIND != KIND_COMPLEX
    return false;
#elif KEY_BYTES <= 4
    return key == NAN_KEY;
#else
    // The high word of NAN_KEY, or IMAGINARY_NAN_KEY.
    return key[KEY_BYTES / 4 - 1] >= ALL_ONES - 1u;
#endif
}

// a < b, or a <= b if `or_equal`.
bool precedes(uint a, uint b, bool or_equal) { return a < b || (or_equal && a == b); }
bool precedes(uvec2 a, uvec2 b, bool or_equal) {
    return precedes(a.y, b.y, precedes(a.x, b.x, or_equal));
}
bool precedes(uvec4 a, uvec4 b, bool or_equal) {
    return precedes(a.zw, b.zw, precedes(a.xy, b.xy, or_equal));
}

uint word_of(uint key, int word) { return key; }
uint word_of(uvec2 key, int word) { return word == 0 ? key.x : key.y; }
uint word_of(uvec4 key, int word) { return word_of(word < 2 ? key.xy : key.zw, word & 1); }
uint byte_of(Key key, int byte) { return word_of(key, byte >> 2) >> 8 * (byte & 3) & 0xffu; }
