// Generic over float and double: the beta function, gamma(a) gamma(b) / gamma(a + b), and betaln.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "math/gamma.glsl" T
#include "math/logaddexp.glsl" T

// log(beta(a, b)) for finite a and b above 0. With s = a + b, the terms that `log_scaled_gamma`
// leaves out sum to a log(a / s) + b log(b / s).
DoubleDouble log_beta_of_positive(DoubleDouble first, DoubleDouble second) {
    bool ordered = first.hi < second.hi;
    DoubleDouble a = dd_select(ordered, first, second), b = dd_select(ordered, second, first);
    T scale = b.hi > TWO_TO(64) ? TWO_TO(-40) : b.hi < TWO_TO(-64) ? TWO_TO(40) : T(1);
    DoubleDouble ratio = dd_div(dd_scale(a, scale), dd_scale(b, scale));
    DoubleDouble log_a = log_of_abs(a), log_b = log_of_abs(b), growth = precise_log1p(ratio);
    DoubleDouble log_s = dd_add(log_b, growth);
    // A tiny ratio may have underflowed, but b log(1 + a / b) is then just a.
    DoubleDouble b_term = dd_select(ratio.hi < TWO_TO(-2 * SIGNIFICAND_BITS), a, dd_mul(b, growth));
    DoubleDouble sum = negated(dd_add(dd_mul(a, dd_add(log_s, negated(log_a))), b_term));
    if (!is_finite(sum.hi)) return to_dd(-infinity(a.hi));
    DoubleDouble s = dd_select(b.hi > TWO_TO(64), b, dd_add(a, b));  // only its logarithm matters
    sum = dd_add(sum, dd_add(log_scaled_gamma(a, log_a), log_scaled_gamma(b, log_b)));
    return dd_add(sum, negated(log_scaled_gamma(s, log_s)));
}

// log |beta(a, b)|. With a <= b, s = a + b and c = 1 - s, the reflection formula gives:
//   only a < 0, s < 1:   beta(a, b) = beta(b, c) sin(pi s) / sin(pi a)
//   only a < 0, s >= 1:  beta(a, b) = pi / (b sin(pi a) beta(1 - a, s))
//   a < 0 and b < 0:     beta(a, b) = pi sin(pi s) / (c sin(pi a) sin(pi b) beta(1 - a, 1 - b))
DoubleDouble log_abs_beta(T first, T second, out bool negative) {
    negative = false;
    bool has_pole = is_gamma_pole(first) || is_gamma_pole(second);
    if (is_nan(first) || is_nan(second)) {
        return to_dd(has_pole ? infinity(first) : not_a_number(first));
    }
    T a = min(first, second), b = max(first, second);
    if (has_pole) {
        // As in SciPy, a pole of gamma(s) may cancel one of gamma(a).
        bool cancels = is_finite(a) && is_integral(a) && is_integral(b) && a + b < T(1);
        T other = is_gamma_pole(first) ? second : first;
        negative = cancels && !is_integral(other * T(0.5));
        if (!cancels || b <= T(0)) return to_dd(infinity(a));
    } else if (is_infinite(b)) {
        negative = a < T(0) && !is_integral(floor(a) * T(0.5));
        return to_dd(is_infinite(a) ? not_a_number(a) : copy_sign(b, -a));
    }

    DoubleDouble p = to_dd(a), q = to_dd(b), log_factor = to_dd(T(0));
    bool inverted = false;
    if (a < T(0)) {
        DoubleDouble s = two_sum(a, b), c = dd_add(negated(s), T(1));
        inverted = b < T(0) || c.hi <= T(0);
        p = dd_select(inverted, two_sum(T(1), -a), c);
        if (inverted) {
            q = dd_select(b < T(0), two_sum(T(1), -b), s);
            log_factor = GAMMA.log_pi;
        }
        // The factors are sin(pi s), sin(pi a), sin(pi b), and b or c. A loop keeps the code small.
        bvec4 present = bvec4(c.hi > T(0), true, b < T(0), inverted);
        [[dont_unroll]] for (int i = 0; i < 4 && !has_pole; ++i) {
            if (!present[i]) continue;
            DoubleDouble factor = i == 3 ? dd_select(b < T(0), c, to_dd(b))
                                         : sin_pi(dd_select(i == 0, s, to_dd(i == 1 ? a : b)));
            if (factor.hi == T(0)) return to_dd(i == 0 ? -infinity(a) : infinity(a));
            negative = negative != sign_bit(factor.hi);
            log_factor = dd_add(log_factor, dd_scale(log_of_abs(factor), i == 0 ? T(1) : T(-1)));
        }
    }
    DoubleDouble log_beta = log_beta_of_positive(p, q);
    return a < T(0) ? dd_add(log_factor, dd_scale(log_beta, inverted ? T(-1) : T(1))) : log_beta;
}

T op_betaln(T a, T b) {
    bool negative;
    return log_abs_beta(a, b, negative).hi;
}

T op_beta(T a, T b) {
    bool negative;
    T mag = exp_of_dd(log_abs_beta(a, b, negative));
    return negative ? negated(mag) : mag;
}
