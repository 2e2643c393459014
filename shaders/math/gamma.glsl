// Generic over float and double: the logarithm of the gamma function's magnitude.
#include "elementwise/rounding.glsl" T
#include "math/pow.glsl" T
#include "math/special_coefficients.glsl" T

// log |x|, for a finite x other than 0.
Twofold log_of_size(Twofold x) {
    int n;
    T m = split_exponent(magnitude(x.hi), MATH.sqrt_half, n);
    return precise_log(n, ordered_sum(m - T(1), scaled(flip_sign(x.lo, x.hi), -n)));
}

// For x from -20 to 3, where gamma(x) is gamma(2 + r) over x (x + 1) ... (r + 1), and x is not tiny.
// `central` is the logarithm of the first, which the rest may cancel.
T shifted_gammaln(T x, out T central) {
    T whole = x < T(1) ? roundEven(x) : T(2), r = x - whole;
    Twofold factor = ordered_sum(SPECIAL.gammaln_slope.hi, r * gammaln_polynomial(r));
    factor.lo += SPECIAL.gammaln_slope.lo;
    Twofold rise = moderate_product(factor, moderate_product(r, T(1) + r));
    central = rise.hi;

    Twofold product = twofold(x < T(1) ? x : T(1));
    [[dont_unroll]] for (T k = whole + T(1); k < T(2); ++k) product = moderate_product(product, r + k);
    int n;
    T size = abs(product.hi), f = split_normal(size, MATH.sqrt_half, n) - T(1);
    T tail = flip_sign(product.lo, product.hi) * moderate_reciprocal(size);
    Twofold ln2 = MATH.base_e.of_two;
    T rest = fma(f * f, log_polynomial(f), fma(T(n), ln2.lo, tail));
    return (rise.hi - fma(T(n), ln2.hi, f)) + (rise.lo - rest);
}

// For a finite x > 3.
Twofold large_gammaln(T x) {
    // Stirling's formula. Its other terms vanish long before the product overflows.
    Twofold slope = plus(log_of_size(twofold(x)), T(-1));
    if (x > TWO_TO(SIGNIFICAND_BITS + 8)) return twofold(x * slope.hi);
    T inverse = moderate_reciprocal(x);
    Twofold rest = plus(SPECIAL.stirling_offset, inverse * stirling_polynomial(inverse * inverse));
    return plus(times(exact_sum(x, T(-0.5)), slope), rest);
}

// 1 / gamma(x) for x = r - steps, to twice the precision: its logarithm has zeros between the poles.
Twofold precise_reciprocal_gamma(T r, int steps) {
    Twofold value = twofold(T(0));
    [[dont_unroll]] for (int i = 0; i < JOIN(reciprocal_gamma_coefficients, BITS).length(); ++i) {
        Twofold term = JOIN(reciprocal_gamma_coefficients, BITS)[i], sum = exact_sum(value.hi, term.hi);
        value = moderate_product(Twofold(sum.hi, sum.lo + (value.lo + term.lo)), r);
    }
    value = plus(value, T(1));
    [[dont_unroll]] for (int k = steps; k >= 0; --k) value = moderate_product(value, r - T(k));
    return ordered_sum(value.hi, value.lo);
}

T op_gammaln(T x) {
    T size = magnitude(x);
    bool tiny = size < TWO_TO(-SIGNIFICAND_BITS - 2), near = x > T(-20) && x <= T(3);
    if (near && !tiny) {
        T central, result = shifted_gammaln(x, central);
        if (x > T(0) || (abs(result) >= abs(central) && floor(x) != x)) return result;
    }
    if (!is_finite(x)) return x;
    if (is_zero(x) || (sign_bit(x) && is_whole(x))) return infinity(x);
    T whole = op_round(x), r = x - whole;
    Twofold mirror = twofold(T(0)), rest = twofold(x);
    if (!near) {
        mirror = large_gammaln(size);
        if (x > T(0)) return mirror.hi;
        // The reflection formula cancels near the zeros, but no float below -20 lies near one.
        rest = twofold(size * r * sinc_polynomial(r * r));
    } else if (!tiny) {
        rest = precise_reciprocal_gamma(r, int(-whole));
    }
    return -plus(log_of_size(rest), mirror).hi;
}
