// Generic over float and double: the inverses of erf, erfc and ndtr, and the forms of erfc and ndtr
// that do not underflow, erfcx and log_ndtr.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "math/erf.glsl" T
#include "math/log.glsl" T
#include "math/normal_coefficients.glsl" T
#include "math/sqrt.glsl" T

// erfinv(y) for y >= 0, not normalised. `complement` is 1 - y, and the smaller of the two is exact.
DoubleDouble erfinv_of_pair(T y, T complement) {
    T w = -op_log(y < T(0.5) ? fma(-y, y, T(1)) : complement * (T(2) - complement));
    if (w < T(6)) {
        T tail = fma(w, erfinv_center_polynomial(w), NORMAL.half_root_pi.lo);
        return mul_unchecked(two_sum(NORMAL.half_root_pi.hi, tail), y);
    }
    if (complement < T(0) || !is_finite(w)) {
        return to_dd(complement == T(0) ? infinity(y) : not_a_number(y));
    }
    T s = sqrt_unchecked(w), inverse = rcp_unchecked(s);
    return fast_two_sum(
        s, inverse > T(0.16) ? erfinv_tail_polynomial(inverse) : erfinv_far_polynomial(inverse));
}

T op_erfinv(T y) {
    DoubleDouble x = erfinv_of_pair(magnitude(y), T(1) - magnitude(y));
    // The low part of a tiny product is unreliable.
    return copy_sign(x.hi > TWO_TO(-64) ? x.hi + x.lo : x.hi, y);
}

DoubleDouble erfcinv_in_dd(T c) {
    DoubleDouble x = erfinv_of_pair(magnitude(T(1) - c), c > T(1) ? T(2) - c : c);
    return dd_select(c >= T(1), negated(x), x);
}

T op_erfcinv(T c) {
    DoubleDouble x = erfcinv_in_dd(c);
    return copy_sign(x.hi + x.lo, c >= T(1) ? T(-1) : T(1));
}

// ndtri(p) = -sqrt(2) erfcinv(2 p).
T op_ndtri(T p) {
    DoubleDouble x = erfcinv_in_dd(p + p);
    T mag = is_finite(x.hi) ? T(2) * dd_mul(x, SPECIAL.sqrt_half).hi : x.hi;
    return copy_sign(mag, p - T(0.5));
}

// exp(x^2) erfc(x), for x >= 0.
T erfcx_of_positive(T x) {
    if (x < T(24)) {
        DoubleDouble numerator = fast_two_sum(T(1), erfc_correction(x));
        return dd_div(numerator, two_sum(T(1), x + x)).hi;
    }
    T inverse = rcp_unchecked(min(x, TWO_TO(60)));
    T scaled = fma(SPECIAL.two_over_root_pi, T(0.5), erfcx_far_polynomial(inverse * inverse));
    return is_infinite(x) ? T(0) : div_by_large(scaled, x);
}

T op_erfcx(T x) {
    T value = erfcx_of_positive(magnitude(x));
    if (!(x < T(0))) return value;
    T mag = min(-x, T(30));
    return T(2) * exp_of_dd(mul_unchecked(mag, mag)) - value;
}

T op_log_ndtr(T x) {
    if (x > T(0)) return negated(magnitude(op_log1p(-op_ndtr(-x))));
    T half_x = x * T(0.5);
    return fma(-half_x, x, op_log(T(0.5) * erfcx_of_positive(magnitude(x) * MATH.sqrt_half)));
}
