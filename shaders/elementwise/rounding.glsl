// Generic over float and double: rounding to whole numbers. GLSL's own functions may lose the sign
// of a zero, and its `round` may break ties either way. These need strict arithmetic.
#include "math/bits.glsl" T

T op_round(T x) {
    // From here on every number is whole, so adding it rounds the fraction away, ties to even.
    const T ALL_WHOLE = BITS == 32 ? T(8388608.0) : T(4503599627370496.0);
    T size = magnitude(x);
    return size < ALL_WHOLE ? copy_sign((size + ALL_WHOLE) - ALL_WHOLE, x) : x;
}

T op_trunc(T x) {
    T nearest = op_round(x);
    return magnitude(nearest) > magnitude(x) ? copy_sign(magnitude(nearest) - T(1), x) : nearest;
}

T op_floor(T x) {
    T whole = op_trunc(x);
    // Comparing bits sees a subnormal that a device would read as zero.
    bool cut = high_word(whole) != high_word(x) || low_word(whole) != low_word(x);
    return cut && sign_bit(x) ? whole - T(1) : whole;
}

T op_ceil(T x) { return negated(op_floor(negated(x))); }
