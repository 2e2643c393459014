// Generic over float and double: the gamma function, and its logarithmic derivative digamma.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "math/divide.glsl" T
#include "math/gamma_coefficients.glsl" T
#include "math/gammaln.glsl" T
#include "math/log.glsl" T
#include "math/sin_pi.glsl" T

// Whether x is 0, a negative integer or -inf.
bool is_gamma_pole(T x) { return x <= T(0) && is_integral(x); }

// log(gamma(x)) - x (log(x) - 1), for x > 0. Without those terms it grows only like log(x), so
// ratios of gamma functions can be formed with no cancellation.
DoubleDouble log_scaled_gamma(DoubleDouble x, DoubleDouble log_x) {
    if (x.hi >= T(3)) {
        T inverse = rcp_unchecked(min(x.hi, TWO_TO(60)));
        DoubleDouble leading = dd_add(GAMMA.log_root_two_pi, dd_scale(log_x, T(-0.5)));
        return dd_add(leading, inverse * stirling_polynomial(inverse * inverse));
    }
    // Below 1, gamma(x) = gamma(x + 1) / x. Either way, the argument is then 2 + r.
    T shift = T(x.hi < T(1));
    DoubleDouble r = dd_add(x, shift - T(2));
    DoubleDouble slope = dd_add(SPECIAL.gammaln_slope, r.hi * gammaln_polynomial(r.hi));
    DoubleDouble log_gamma = dd_mul(slope, dd_mul(r, dd_add(x, shift - T(1))));
    return dd_add(dd_add(log_gamma, x), negated(dd_mul(dd_add(x, shift), log_x)));
}

// log(gamma(x)) for x >= 1, and log(gamma(x + 1)) below it. It is not normalised.
DoubleDouble log_gamma_from_one(T x) {
    if (x < T(3)) {
        T r = x - (x < T(1) ? T(1) : T(2));
        DoubleDouble slope = fast_two_sum(SPECIAL.gammaln_slope.hi, r * gammaln_polynomial(r));
        slope.lo += SPECIAL.gammaln_slope.lo;
        return mul_unchecked(slope, mul_unchecked(r, x < T(1) ? x : x - T(1)));
    }
    int n;
    T m = split_normal(x, MATH.sqrt_half, n), inverse = rcp_unchecked(x);
    DoubleDouble log_x = precise_log(n, to_dd(m - T(1)));
    DoubleDouble product = mul_unchecked(DoubleDouble(log_x.hi - T(1), log_x.lo), x - T(0.5));
    DoubleDouble rest = fast_two_sum(SPECIAL.stirling_offset.hi,
                                     inverse * stirling_polynomial(inverse * inverse));
    DoubleDouble sum = two_sum(product.hi, rest.hi);
    return DoubleDouble(sum.hi, (sum.lo + product.lo) + (rest.lo + SPECIAL.stirling_offset.lo));
}

T op_gamma(T x) {
    if (magnitude(x) < TWO_TO(-SIGNIFICAND_BITS - 2)) return op_divide(T(1), x);
    // Past the limit, gamma(x) overflows and gamma(-x) rounds to zero.
    T mag = min_keep_nan(magnitude(x), T(BITS == 32 ? 50 : 200));
    int n;
    DoubleDouble value = exp_significand(log_gamma_from_one(mag), n);
    if (sign_bit(x)) {
        if (is_integral(x)) return not_a_number(x);
        // gamma(x) = pi / (sin(pi x) gamma(1 + |x|)).
        value = dd_div(MATH.half_pi, dd_mul(dd_mul(value, max(mag, T(1))), sin_pi(to_dd(x))));
        n = 1 - n;
    } else if (x < T(1)) {
        value = dd_div(value, to_dd(x));
    }
    return mul_pow2(value.hi, n);
}

// For x > 0 that is not tiny.
T digamma_of_positive(T x) {
    if (x >= T(3)) {
        T inverse = rcp_unchecked(min(x, TWO_TO(60)));
        T series = fma(inverse, digamma_far_polynomial(inverse * inverse), T(-0.5));
        return fma(inverse, series, op_log(x));
    }
    T slope = div_unchecked(GAMMA.inverse_digamma_zero.hi, x)
        + div_unchecked(digamma_near_polynomial(x), T(1) + x);
    return dd_mul(dd_add(negated(GAMMA.digamma_zero), x), slope).hi;
}

T op_digamma(T x) {
    if (magnitude(x) < TWO_TO(-SIGNIFICAND_BITS - 2)) return op_divide(T(-1), x);
    if (is_nan(x) || is_gamma_pole(x)) return not_a_number(x);
    if (x > T(-1) && x < T(0)) {
        DoubleDouble from_zero = dd_add(negated(GAMMA.digamma_negative_zero), x);
        DoubleDouble numerator = dd_mul(from_zero, digamma_negative_polynomial(x));
        return dd_div(numerator, dd_mul(two_sum(T(1), x), x)).hi;
    }
    T value = digamma_of_positive(sign_bit(x) ? T(1) - x : x);
    if (!sign_bit(x)) return value;
    // digamma(x) = digamma(1 - x) - pi cot(pi x).
    DoubleDouble cosine, sine;
    cos_and_sin_pi(x, cosine, sine);
    return dd_add(dd_mul(dd_scale(MATH.half_pi, T(-2)), dd_div(cosine, sine)), value).hi;
}
