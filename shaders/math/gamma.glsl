// Generic over float and double: the logarithm of the gamma function's magnitude.
#include "elementwise/rounding.glsl" T
#include "math/pow.glsl" T
#include "math/special_coefficients.glsl" T

// For a finite x > 0.
Twofold precise_log(Twofold x) {
    int n;
    T m = split_exponent(x.hi, MATH.sqrt_half, n);
    return precise_log(n, exact_sum(m - T(1), scaled(x.lo, -n)));
}

// log(gamma(2 + f)), for |f| <= 1. The caller knows 1 + f exactly.
Twofold central_gammaln(Twofold f, T one_plus_f) {
    Twofold factor = plus(SPECIAL.gammaln_slope, f.hi * gammaln_polynomial(f.hi));
    return times(times(f, one_plus_f), factor);
}

// For a finite x > 0.
Twofold positive_gammaln(T x) {
    if (x >= T(1) && x <= T(3)) return central_gammaln(twofold(x - T(2)), x - T(1));
    Twofold log_x = precise_log(twofold(x));
    if (x < T(1)) return plus(central_gammaln(exact_sum(x, T(-1)), x), negated(log_x));
    // Stirling's formula. Its other terms vanish long before the product overflows.
    Twofold slope = plus(log_x, T(-1));
    if (x > TWO_TO(SIGNIFICAND_BITS + 8)) return twofold(x * slope.hi);
    T inverse = T(1) / x;
    Twofold rest = plus(SPECIAL.stirling_offset, inverse * stirling_polynomial(inverse * inverse));
    return plus(times(exact_sum(x, T(-0.5)), slope), rest);
}

// 1 / gamma(x) for x = r - steps, to twice the precision: its logarithm has zeros between the poles.
Twofold precise_reciprocal_gamma(T r, int steps) {
    Twofold value = twofold(T(0));
    [[dont_unroll]] for (int i = 0; i < JOIN(reciprocal_gamma_coefficients, BITS).length(); ++i) {
        value = times(plus(value, JOIN(reciprocal_gamma_coefficients, BITS)[i]), r);
    }
    value = plus(value, T(1));
    [[dont_unroll]] for (int k = steps; k >= 0; --k) value = times(value, r - T(k));
    return value;
}

T op_gammaln(T x) {
    if (!is_finite(x)) return x;
    if (is_zero(x) || (sign_bit(x) && is_whole(x))) return infinity(x);
    T size = magnitude(x), whole = op_round(x), r = x - whole;
    // Beside the pole at 0, the sign makes no difference.
    bool negative = x < -TWO_TO(-SIGNIFICAND_BITS - 2), far = x < T(-20);
    Twofold mirror = twofold(T(0));
    if (far || !negative) mirror = positive_gammaln(size);
    if (!negative) return mirror.hi;
    // The reflection formula cancels near the zeros, but no float below -20 lies near one.
    Twofold rest = far ? twofold(size * r * sinc_polynomial(r * r)) : precise_reciprocal_gamma(r, int(-whole));
    return -plus(precise_log(times_exactly(rest, copy_sign(T(1), rest.hi))), mirror).hi;
}
