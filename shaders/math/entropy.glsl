// Generic over float and double: the terms of an entropy and of a Kullback-Leibler divergence.
#include "math/log.glsl" T

T op_entr(T x) { return x < T(0) ? -infinity(x) : x == T(0) ? T(0) : negated(x * op_log(x)); }

T op_rel_entr(T x, T y) {
    if (is_nan(x) || is_nan(y)) return not_a_number(x);
    // These tests read the bits, so that no device takes a subnormal y for 0.
    if (is_zero(x) && (is_zero(y) || !sign_bit(y))) return T(0);
    if (sign_bit(x) || sign_bit(y) || is_zero(y)) return infinity(x);
    if (is_infinite(y)) return is_infinite(x) ? not_a_number(x) : -y;
    if (is_infinite(x)) return x;
    // The ratio of the significands cannot overflow, and its low part matters when it is near 1.
    int x_exponent, y_exponent, n;
    DoubleDouble ratio = dd_div(to_dd(split_exponent(x, T(1), x_exponent)),
                                to_dd(split_exponent(y, T(1), y_exponent)));
    T m = split_normal(ratio.hi, MATH.sqrt_half, n), tail = ratio.lo * rcp_unchecked(ratio.hi);
    return x * log_of_parts(n + x_exponent - y_exponent, m, tail, MATH.base_e);
}
