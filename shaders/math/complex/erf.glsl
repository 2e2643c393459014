// Generic over complex types: erf, erfc and the normal distribution function ndtr.
//
// For Re z >= 0, erfc(z) is exp(-z^2) / pi times the integral of exp(-t^2) / (z + i t). The
// trapezoid rule with steps of 1/2 gives that to 17 digits, after a correction for the pole at
// t = i z. There are two sets of nodes, 1/4 apart, and the one farther from the pole is used.
// The parameter `rate` is 1 for erf and erfc, and 1/2 for ndtr(z) = erfc(-z / sqrt(2)) / 2.
//
// T is a vec2 or dvec2 of (real, imaginary), and R is the type of one part. A DoubleDouble (dd) is
// a sum hi + lo of two R.
#include "elementwise/complex.glsl" T
#include "math/complex/exp.glsl" T
#include "math/special_coefficients.glsl" R

// The integral divided by pi, without the pole correction. The nodes are at parity / 4 + n / 2.
T trapezoid_sum(T z, int parity) {
    // For a huge z, the asymptotic form 1 / (sqrt(pi) z) is exact to rounding.
    if (max_abs_part(z) > TWO_TO(SIGNIFICAND_BITS / 2 + 2)) {
        return op_divide(T(SPECIAL.two_over_root_pi * R(0.5), 0), z);
    }
    R x_squared = z.x * z.x;
    T sum = T(0);
    [[dont_unroll]]
    for (int k = JOIN(gaussian_weights, BITS).length() - 2 + parity; k >= 0; k -= 2) {
        R t = R(k) * R(0.25), above = z.y + t, below = z.y - t;
        // The nodes t and -t together give 2 z / (z^2 + t^2).
        R denominator = fma(above, above, x_squared) * fma(below, below, x_squared);
        T term = T(fma(z.y, z.y, x_squared + t * t), -fma(above, below, x_squared));
        sum += term * (JOIN(gaussian_weights, BITS)[k] / denominator);
    }
    return z * sum;
}

// exp(-rate z^2), divided by its modulus.
T gaussian_phase(T z, R rate) {
    DoubleDouble angle = dd_scale(two_product(z.x, z.y), R(-2) * rate), cosine, sine;
    // Once the angle overflows, so does the result or its condition number.
    cos_and_sin(dd_select(is_finite(angle.hi), angle, to_dd(R(1))), cosine, sine);
    return T(cosine.hi, sine.hi);
}

// factor * exp(-rate z^2), for a rate of 1 or 1/2. It overflows only if the result does.
T times_gaussian(T factor, T z, R rate) {
    R x = z.x, y = magnitude(z.y), rough_exponent = (y - x) * (y + x) * rate;
    if (rough_exponent < R(-2) * EXP_LIMIT) return T(0);
    DoubleDouble exponent = dd_scale(dd_mul(two_sum(y, -x), two_sum(y, x)), rate);
    int n;
    R mag = exp_significand(
        dd_select(rough_exponent > R(2) * EXP_LIMIT, to_dd(R(2) * EXP_LIMIT), exponent), n
    ).hi;
    T product = naive_complex_mul(gaussian_phase(z, rate), factor) * mag;
    return T(mul_pow2_any(product.x, n), mul_pow2_any(product.y, n));
}

// For Re u >= 0, erfc(u) is exp(-u^2) sum + pole.
struct ErfcTerms {
    T sum, pole;
    R complement;  // 1 - Re pole, without cancellation
};

ErfcTerms erfc_terms(T u) {
    // Outside this region, the pole correction is smaller than the rounding error.
    bool corrects_pole = u.x < R(6.25) && abs(u.y) < R(8);
    // Im u is nearest to this many quarters, so the nodes of the other parity are used.
    R quarters = corrects_pole ? roundEven(u.y * R(4)) : R(0);
    ErfcTerms terms = ErfcTerms(trapezoid_sum(u, ~int(quarters) & 1), T(0), R(1));
    if (corrects_pole) {
        // The term is 2 q / (1 + q), for q = exp(-4 pi (u - i quarters / 4)).
        R four_pi = R(8) * MATH.half_pi.hi, decay = op_exp(-four_pi * u.x);
        DoubleDouble cosine, sine;
        cos_and_sin(to_dd(four_pi * (u.y - quarters * R(0.25))), cosine, sine);
        R denominator = fma(decay, decay + R(2) * cosine.hi, R(1));
        terms.complement = -op_expm1(R(-2) * four_pi * u.x) / denominator;
        terms.pole = T(decay + cosine.hi, -sine.hi) * (R(2) * decay / denominator);
    }
    return terms;
}

// rate * erfc(sqrt(rate) z), for Re z >= 0. For a rate of 1, `complement` is 1 minus its real part.
T erfc_right_half(T z, R rate, out R complement) {
    ErfcTerms terms = erfc_terms(rate == R(1) ? z : z * SPECIAL.sqrt_half.hi);
    T result = times_gaussian(terms.sum * rate, z, rate);
    complement = terms.complement - result.x;
    if (terms.pole != T(0)) result += terms.pole * rate;  // adding 0 would lose a zero's sign
    if (!is_finite(z.y) || is_nan(z.x)) result = T(complement = not_a_number(z.x));
    // On the real and the imaginary axis, one part of the result is known exactly.
    if (z.y == R(0)) result.y = negated(z.y);
    if (z.x == R(0)) {
        result = T(rate, is_finite(z.y) ? result.y : -z.y);
        complement = R(0);
    }
    return result;
}

T erfc_whole_plane(T z, R rate) {
    R complement;
    T right_half = erfc_right_half(T(magnitude(z.x), z.y), rate, complement);
    return sign_bit(z.x) ? T(R(2) * rate - right_half.x, right_half.y) : right_half;
}

T op_erfc(T z) { return erfc_whole_plane(z, R(1)); }
T op_ndtr(T z) { return erfc_whole_plane(op_negative(z), R(0.5)); }

T op_erf(T z) {
    if (z.x * z.x + z.y * z.y < R(1)) {
        // The trapezoid rule's terms would cancel, and Taylor's series is short.
        T square = naive_complex_mul(z, z), sum = T(0);
        [[dont_unroll]] for (int k = BITS == 32 ? 11 : 19; k > 0; --k) {
            sum = naive_complex_mul(sum + T(1, 0), square) * (R(1 - 2 * k) / R(k * (2 * k + 1)));
        }
        T value = (z + naive_complex_mul(sum, z)) * SPECIAL.two_over_root_pi;
        return T(copy_sign(value.x, z.x), copy_sign(value.y, z.y));
    }
    R complement;
    T right_half = erfc_right_half(T(magnitude(z.x), z.y), R(1), complement);
    return T(xor_sign(complement, z.x), negated(right_half.y));
}
