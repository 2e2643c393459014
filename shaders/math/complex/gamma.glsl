// Generic over complex types: gamma and digamma. The recurrence moves z out to where Stirling's
// series converges, and the reflection formula gives the left half-plane.
// T is a vec2 or dvec2 of (real, imaginary), and R is the type of one part. A DoubleDouble (dd) is
// a sum hi + lo of two R.
#include "math/complex/pow.glsl" T
#include "math/gamma.glsl" R

// The number of steps of 1 that take w, with Re w >= 0, to where Stirling's series converges.
int stirling_shift(T w) {
    const R RADIUS = R(BITS == 32 ? 3 : 7);
    R height = min(abs(w.y), RADIUS);
    return int(ceil(max(sqrt(RADIUS * RADIUS - height * height) - w.x, R(1))));
}

// The sum of c_k / w^(2k - 2) over Stirling's series. For its `derivative`, c_k is times 2k - 1.
T stirling_sum(T inverse, bool derivative) {
    const int COUNT = JOIN(stirling_series, BITS).length();
    T square = naive_complex_mul(inverse, inverse), sum = T(0);
    [[unroll]] for (int i = 0; i < COUNT; ++i) {
        sum = naive_complex_mul(sum, square);
        sum.x += JOIN(stirling_series, BITS)[i] * R(derivative ? 2 * (COUNT - i) - 1 : 1);
    }
    return sum;
}

// cos(pi z) and sin(pi z), both divided by exp(pi |Im z|) / 2 so that they cannot overflow.
void scaled_cos_and_sin_pi(T z, out T cos_z, out T sin_z) {
    DoubleDouble cosine, sine;
    cos_and_sin_pi(z.x, cosine, sine);
    R decay = op_expm1(R(-4) * MATH.half_pi.hi * abs(z.y));
    R even = R(2) + decay, odd = copy_sign(decay, z.y);
    cos_z = T(cosine.hi * even, -sine.hi * odd);
    sin_z = T(sine.hi * even, cosine.hi * odd);
}

T op_gamma(T z) {
    if (!has_finite_parts(z)) return T(is_finite(z.x) && !is_nan(z.y) ? R(0) : not_a_number(z.x));
    if (z.y == R(0)) return is_gamma_pole(z.x) ? T(not_a_number(z.x)) : T(op_gamma(z.x), z.y);
    // A huge z gives 0 or infinity. Scaling it down keeps that, and keeps the logarithm finite.
    R scale = max_abs_part(z) > TWO_TO(EXPONENT_BIAS - 16) ? TWO_TO(-16) : R(1);
    bool reflects = z.x < R(0);
    T w = z * (reflects ? -scale : scale), product = T(1, 0);
    int steps = stirling_shift(w);
    [[dont_unroll]] for (int k = 1; k < steps; ++k) {
        product = naive_complex_mul(product, T(w.x + R(k), w.y));
    }
    DoubleDouble real = two_sum(w.x, R(steps));
    T far = T(real.hi, w.y), inverse = op_divide(T(1, 0), far);
    T series = naive_complex_mul(inverse, stirling_sum(inverse, false));
    // log(gamma(far)) = (far - 1/2) log(far) - far + log(2 pi) / 2 + series.
    int exponent = nearest_exponent(far);
    ComplexDD log_gamma = dd_mul(ComplexDD(dd_add(real, R(-0.5)), to_dd(far.y)),
                                 precise_log(mul_pow2(far, -exponent), exponent));
    DoubleDouble x = dd_add(dd_add(log_gamma.x, -far.x), dd_add(GAMMA.log_root_two_pi, series.x));
    DoubleDouble y = dd_add(log_gamma.y, two_sum(series.y, -far.y));

    T numerator = T(1, 0), divisor = naive_complex_mul(w, product);
    if (reflects) {
        // gamma(z) = pi / (w sin(pi z) gamma(w)).
        T unused;
        scaled_cos_and_sin_pi(z, unused, divisor);
        numerator = product;
        x = dd_add(x, dd_mul(MATH.half_pi, R(2) * abs(w.y)));
        x = dd_add(dd_scale(GAMMA.log_root_two_pi, R(2)), negated(x));
        y = negated(y);
    }
    int n;
    R mag = exp_significand(clamp_magnitude(x, R(2) * EXP_LIMIT), n).hi;
    DoubleDouble cosine, sine;
    cos_and_sin(y, cosine, sine);
    exponent = nearest_exponent(divisor);
    T value = op_divide(naive_complex_mul(numerator, T(cosine.hi, sine.hi) * mag),
                        mul_pow2(divisor, -exponent));
    return T(mul_pow2_any(value.x, n - exponent), mul_pow2_any(value.y, n - exponent));
}

T op_digamma(T z) {
    if (is_gamma_pole(z.x) && (z.y == R(0) || (is_infinite(z.x) && is_finite(z.y)))) {
        return T(not_a_number(z.x));
    }
    if (z.y == R(0) && !is_nan(z.x)) return T(op_digamma(z.x), z.y);
    bool finite = has_finite_parts(z), reflects = z.x < R(0) && finite;
    T w = reflects ? T(R(1) - z.x, -z.y) : z;
    int steps = finite ? stirling_shift(w) : 0;
    T far = T(w.x + R(steps), w.y), log_far = op_log(far);
    if (!finite) return log_far;
    T inverse = op_divide(T(1, 0), far);
    T sum = naive_complex_mul(inverse,
                              T(0.5, 0) + naive_complex_mul(inverse, stirling_sum(inverse, true)));
    [[dont_unroll]] for (int k = steps - 1; k >= 0; --k) {
        sum += op_divide(T(1, 0), T(w.x + R(k), w.y));
    }
    if (!reflects) return log_far - sum;
    // digamma(z) = digamma(1 - z) - pi cot(pi z).
    T cos_z, sin_z;
    scaled_cos_and_sin_pi(z, cos_z, sin_z);
    return (log_far - sum) - op_divide(cos_z * (R(2) * MATH.half_pi.hi), sin_z);
}
