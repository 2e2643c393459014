// Generic over float and double: exact remainders, and the floor division that agrees with them.
#include "elementwise/rounding.glsl" T
#include "math/bits.glsl" T

// a mod b for finite a >= 0 and normal b > 0, by long division. Every subtraction is exact.
T reduce_modulo(T a, T b) {
    uint mask = exponent_mask(a);
    while (a >= b) {
        T multiple = with_high_word(b, (high_word(a) & mask) | (high_word(b) & ~mask));
        a -= multiple > a ? multiple * T(0.5) : multiple;
    }
    return a;
}

// C's fmod: the remainder with the sign of x.
T truncated_remainder(T x, T y) {
    if (!is_finite(x) || is_nan(y) || y == T(0)) return not_a_number(x);
    T a = magnitude(x), b = magnitude(y);
    if (a < b) return x;
    const T SCALE = T(18446744073709551616.0);
    if (b * SCALE >= T(1)) return copy_sign(reduce_modulo(a, b), x);
    // Differences could be subnormal, and a device may flush those. Finish scaled up.
    T rest = reduce_modulo(reduce_modulo(a, b * SCALE) * SCALE, b * SCALE);
    return copy_sign(rest * (T(1) / SCALE), x);
}

T op_remainder(T x, T y) {
    T rest = truncated_remainder(x, y);
    if (rest == T(0)) return copy_sign(rest, y);
    return sign_bit(rest) != sign_bit(y) ? rest + y : rest;
}

T op_floor_divide(T x, T y) {
    // With an infinite operand the standard asks for the plain quotient, unlike Python.
    if (!is_finite(x) || !is_finite(y) || y == T(0)) return x / y;
    T rest = truncated_remainder(x, y);
    T quotient = (x - rest) / y;
    if (rest != T(0) && sign_bit(rest) != sign_bit(y)) quotient -= T(1);
    if (quotient == T(0)) return copy_sign(quotient, sign_bit(x) != sign_bit(y) ? T(-1) : T(1));
    T whole = op_floor(quotient);
    return quotient - whole > T(0.5) ? whole + T(1) : whole;
}
