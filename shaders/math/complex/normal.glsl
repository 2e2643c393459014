// Generic over complex types: erfcx and log_ndtr, the forms of erfc and ndtr that stay in range.
// T is a vec2 or dvec2 of (real, imaginary), and R is the type of one part.
#include "math/complex/erf.glsl" T
#include "math/complex/log.glsl" T

// In the left half plane, erfcx(z) = 2 exp(z^2) - erfcx(-z).
T op_erfcx(T z) {
    bool is_left = z.x < R(0);
    T u = is_left ? op_negative(z) : z;
    ErfcTerms terms = erfc_terms(u);
    // On the imaginary axis, the real part is exactly exp(z^2), however small that is.
    if (z.x == R(0)) terms.pole.x = R(1);
    T factor = is_left ? T(2, 0) - terms.pole : terms.pole;
    T result = is_left ? op_negative(terms.sum) : terms.sum;
    if (factor != T(0)) result += times_gaussian(factor, T(negated(z.y), z.x), R(1));
    if (is_infinite(z.y) || is_infinite(z.x)) result = T(0);
    bool is_unbounded = is_left && is_infinite(z.x);
    if (op_isnan(z) || is_unbounded) result = T(not_a_number(z.x));
    if (z.y == R(0)) result = T(is_unbounded ? u.x : result.x, negated(z.y));
    return result;
}

// The principal value. In the right half plane, ndtr(z) = 1 - ndtr(-z).
T op_log_ndtr(T z) {
    if (!is_finite(z.y) || is_nan(z.x)) return T(not_a_number(z.x));
    bool is_left = sign_bit(z.x);
    T w = is_left ? op_negative(z) : z;
    if (is_infinite(z.x)) return is_left ? T(z.x, z.y == R(0) ? z.y : not_a_number(z.x)) : T(0);
    R exponent = (magnitude(w.y) - w.x) * (magnitude(w.y) * R(0.5) + w.x * R(0.5));
    // Far out, ndtr(-w) could leave the range, so the modulus of exp(-w^2 / 2) is kept apart. The
    // pole correction is negligible there, and so is the 1 that a huge tail is subtracted from.
    bool is_far = exponent > R(60) || (is_left && exponent < R(-60));
    ErfcTerms terms = erfc_terms(w * SPECIAL.sqrt_half.hi);
    T tail = is_far ? naive_complex_mul(gaussian_phase(w, R(0.5)), terms.sum * R(0.5))
                    : times_gaussian(terms.sum * R(0.5), w, R(0.5)) + terms.pole * R(0.5);
    T value = is_left ? tail : op_negative(tail);
    T result = is_left || is_far ? op_log(value) : op_log1p(value);
    if (is_far) result.x = is_finite(exponent) ? result.x + exponent : exponent;
    return T(result.x, z.y == R(0) ? z.y : result.y);
}
