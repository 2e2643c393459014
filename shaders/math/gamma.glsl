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

T op_gamma(T x) {
    if (magnitude(x) < TWO_TO(-SIGNIFICAND_BITS - 2)) return op_divide(T(1), x);
    if (is_nan(x) || is_gamma_pole(x)) return not_a_number(x);
    // Past the limit, gamma(x) overflows and gamma(-x) rounds to zero.
    T mag = min(magnitude(x), T(BITS == 32 ? 50 : 200));
    DoubleDouble log_x = log_of_abs(to_dd(mag));
    DoubleDouble log_gamma =
        dd_add(log_scaled_gamma(to_dd(mag), log_x), dd_mul(dd_add(log_x, T(-1)), mag));
    int n;
    DoubleDouble value = exp_significand(log_gamma, n);
    if (sign_bit(x)) {
        // gamma(x) = pi / (|x| sin(pi x) gamma(|x|)).
        value = dd_div(MATH.half_pi, dd_mul(dd_mul(value, mag), sin_pi(to_dd(x))));
        n = 1 - n;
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
