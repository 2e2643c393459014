// Generic over float and double: gammaln(x) = log |gamma(x)|. It uses a polynomial and the
// recurrence from -20 to 3, Stirling's series above 3, and the reflection formula below -20.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "elementwise/rounding.glsl" T
#include "math/pow.glsl" T
#include "math/special_coefficients.glsl" T

// log |x|, for a finite x other than 0.
DoubleDouble log_of_abs(DoubleDouble x) {
    int n;
    T m = split_exponent(magnitude(x.hi), MATH.sqrt_half, n);
    return precise_log(n, fast_two_sum(m - T(1), mul_pow2(xor_sign(x.lo, x.hi), -n)));
}

// gammaln(x) for x from -20 to 3 and not tiny. With x = integer + r, it uses
//   gamma(x) = gamma(2 + r) / (x (x + 1) ... (r + 1)),
//   gammaln(2 + r) = r (1 + r) (gammaln_slope + r gammaln_polynomial(r)),
// where gammaln_slope is the derivative at 2. `gammaln_base_hi` is set to gammaln(2 + r), so that
// the caller can detect cancellation.
T gammaln_by_recurrence(T x, out T gammaln_base_hi) {
    T integer = x < T(1) ? roundEven(x) : T(2), r = x - integer;
    DoubleDouble factor = fast_two_sum(SPECIAL.gammaln_slope.hi, r * gammaln_polynomial(r));
    factor.lo += SPECIAL.gammaln_slope.lo;
    DoubleDouble gammaln_base = mul_unchecked(factor, mul_unchecked(r, T(1) + r));
    gammaln_base_hi = gammaln_base.hi;

    DoubleDouble product = to_dd(x < T(1) ? x : T(1));
    [[dont_unroll]] for (T k = integer + T(1); k < T(2); ++k) {
        product = mul_unchecked(product, r + k);
    }
    int n;
    // log |product| = n ln 2 + f + f^2 log_polynomial(f) + tail. `log_low` has its small terms.
    T mag = abs(product.hi), f = split_normal(mag, MATH.sqrt_half, n) - T(1);
    T tail = xor_sign(product.lo, product.hi) * rcp_unchecked(mag);
    DoubleDouble ln2 = MATH.base_e.of_two;
    T log_low = fma(f * f, log_polynomial(f), fma(T(n), ln2.lo, tail));
    return (gammaln_base.hi - fma(T(n), ln2.hi, f)) + (gammaln_base.lo - log_low);
}

// For a finite x > 3, by Stirling's series:
//   (x - 1/2) (log x - 1) + stirling_offset + stirling_polynomial(1 / x^2) / x.
DoubleDouble gammaln_by_stirling(T x) {
    DoubleDouble log_x_minus_1 = dd_add(log_of_abs(to_dd(x)), T(-1));
    // The other terms vanish long before this product overflows.
    if (x > TWO_TO(SIGNIFICAND_BITS + 8)) return to_dd(x * log_x_minus_1.hi);
    T inverse = rcp_unchecked(x);
    DoubleDouble other_terms = dd_add(SPECIAL.stirling_offset,
                               inverse * stirling_polynomial(inverse * inverse));
    return dd_add(dd_mul(two_sum(x, T(-0.5)), log_x_minus_1), other_terms);
}

// 1 / gamma(x) for x = r - steps, as r (r - 1) ... (r - steps) / gamma(1 + r). It is in
// double-double because gammaln has zeros between the poles.
DoubleDouble precise_reciprocal_gamma(T r, int steps) {
    DoubleDouble value = to_dd(T(0));
    [[dont_unroll]] for (int i = 0; i < JOIN(reciprocal_gamma_coefficients, BITS).length(); ++i) {
        DoubleDouble term = JOIN(reciprocal_gamma_coefficients, BITS)[i];
        DoubleDouble sum = two_sum(value.hi, term.hi);
        value = mul_unchecked(DoubleDouble(sum.hi, sum.lo + (value.lo + term.lo)), r);
    }
    value = dd_add(value, T(1));
    [[dont_unroll]] for (int k = steps; k >= 0; --k) value = mul_unchecked(value, r - T(k));
    return fast_two_sum(value.hi, value.lo);
}

T op_gammaln(T x) {
    T mag = magnitude(x);
    bool tiny = mag < TWO_TO(-SIGNIFICAND_BITS - 2), in_recurrence_range = x > T(-20) && x <= T(3);
    if (in_recurrence_range && !tiny) {
        T gammaln_base_hi, result = gammaln_by_recurrence(x, gammaln_base_hi);
        // For x < 0, accept the result only if little cancelled and x is not a pole.
        if (x > T(0) || (abs(result) >= abs(gammaln_base_hi) && floor(x) != x)) return result;
    }
    if (!is_finite(x)) return x;
    if (is_zero(x) || (sign_bit(x) && is_integral(x))) return infinity(x);
    // The remaining cases have the form -(log |factor| + gammaln_of_abs_x):
    //   tiny x:       factor = x, and the second term is 0;
    //   -20 < x < 0:  factor = 1 / gamma(x), and the second term is 0;
    //   x <= -20:     factor = x sin(pi x) / pi, by the reflection formula.
    T integer = op_round(x), r = x - integer;
    DoubleDouble gammaln_of_abs_x = to_dd(T(0)), factor = to_dd(x);
    if (!in_recurrence_range) {
        gammaln_of_abs_x = gammaln_by_stirling(mag);
        if (x > T(0)) return gammaln_of_abs_x.hi;
        // The reflection formula cancels near the zeros, but no float below -20 lies near one.
        factor = to_dd(mag * r * sinc_polynomial(r * r));
    } else if (!tiny) {
        factor = precise_reciprocal_gamma(r, int(-integer));
    }
    return -dd_add(log_of_abs(factor), gammaln_of_abs_x).hi;
}
