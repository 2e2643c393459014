// Generic over float and double: the Bessel functions J, Y and I, of orders 0 and 1. Below 2 they
// use their power series. Above it, polynomials in 1 / x correct their limits for large x.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "math/bessel_coefficients.glsl" T
#include "math/divide.glsl" T
#include "math/exp.glsl" T
#include "math/log.glsl" T
#include "math/sqrt.glsl" T
#include "math/trigonometric.glsl" T

// I(x) if `square` is x^2, and J(x) if it is -x^2.
T bessel_series(int order, T x, T square) {
    if (order == 0) return fma(square, bessel0_series_polynomial(square), T(1));
    return x * fma(square * T(0.5), bessel1_series_polynomial(square), T(0.5));
}

// Y(x) if `quadrants` is 0, and J(x) if it is 1, for x >= 2: modulus * sin(phase). One sine of an
// accurate phase keeps the error small near the zeros.
T bessel_wave(int order, T x, int quadrants) {
    T inverse = rcp_unchecked(min(x, TWO_TO(60)));
    T phase = inverse * (order == 0 ? phase0_polynomial(inverse) : phase1_polynomial(inverse));
    T gain = inverse * (order == 0 ? modulus0_polynomial(inverse) : modulus1_polynomial(inverse));
    int quadrant;
    DoubleDouble r = dd_add(reduce_angle(x, quadrant), phase);
    // Subtract pi / 4, and if that leaves the reduced range, add pi / 2 back.
    bool wraps = r.hi < T(0);
    r = dd_add(r, dd_scale(MATH.half_pi, wraps ? T(0.5) : T(-0.5)));
    DoubleDouble sine = sin_in_quadrant(r, quadrant + quadrants - order - int(wraps));
    DoubleDouble scaled = mul_unchecked(sine, BESSEL.inverse_root_two_pi);
    return div_unchecked(scaled.hi + fma(scaled.hi, gain * inverse, scaled.lo),
                         sqrt_unchecked(x * T(0.25)));
}

T bessel_j(int order, T x) {
    if (!is_finite(x)) return not_a_number(x);
    return x < T(2) ? bessel_series(order, x, -x * x) : bessel_wave(order, x, 1);
}

T bessel_y(int order, T x) {
    if (!is_finite(x) || x < T(0)) return not_a_number(x);
    if (x == T(0)) return -infinity(x);
    if (x >= T(2)) return bessel_wave(order, x, 0);
    T square = x * x, log_term = op_log(x) * MATH.two_over_pi, j = bessel_series(order, x, -square);
    if (order == 0) return fma(log_term, j, y0_series_polynomial(square));
    return fma(log_term, j, x * y1_series_polynomial(square)) - op_divide(MATH.two_over_pi, x);
}

// exp(-x) I(x) sqrt(x), for x >= 2.
DoubleDouble scaled_bessel_i(int order, T x) {
    T inverse = rcp_unchecked(min(x, TWO_TO(60))), gain;
    if (x < T(8)) {
        gain = order == 0 ? i0_middle_polynomial(inverse) : i1_middle_polynomial(inverse);
    } else {
        gain = order == 0 ? i0_far_polynomial(inverse) : i1_far_polynomial(inverse);
    }
    DoubleDouble limit = BESSEL.inverse_root_two_pi;
    return fast_two_sum(limit.hi, fma(limit.hi, gain * inverse, limit.lo));
}

T bessel_i(int order, T x) {
    if (is_nan(x)) return x;
    if (x < T(2)) return bessel_series(order, x, x * x);
    x = min(x, EXP_LIMIT);
    int n;
    DoubleDouble value = mul_unchecked(exp_significand(to_dd(x), n), scaled_bessel_i(order, x));
    return mul_pow2(dd_div(value, sqrt_unchecked(to_dd(x))).hi, n);
}

// exp(-x) I(x).
T bessel_ie(int order, T x) {
    if (!is_finite(x)) return is_nan(x) ? x : T(0);
    if (x < T(2)) return bessel_series(order, x, x * x) * exp_unchecked(-x);
    return div_unchecked(scaled_bessel_i(order, x).hi * T(0.5), sqrt_unchecked(x * T(0.25)));
}

T op_j0(T x) { return bessel_j(0, magnitude(x)); }
T op_j1(T x) { return xor_sign(bessel_j(1, magnitude(x)), x); }
T op_y0(T x) { return bessel_y(0, x); }
T op_y1(T x) { return bessel_y(1, x); }
T op_i0(T x) { return bessel_i(0, magnitude(x)); }
T op_i1(T x) { return xor_sign(bessel_i(1, magnitude(x)), x); }
T op_i0e(T x) { return bessel_ie(0, magnitude(x)); }
T op_i1e(T x) { return xor_sign(bessel_ie(1, magnitude(x)), x); }
