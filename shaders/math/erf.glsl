// Generic over float and double: the error function and the normal distribution.
#include "math/exp.glsl" T
#include "math/special_coefficients.glsl" T

// Past this, every tail rounds to zero.
#define ERF_LIMIT T(BITS == 32 ? 14.4 : 38.7)

// 2^shift erfc(x), for x >= 0. The square comes apart, since exp magnifies its rounding.
T gaussian_tail(Twofold x, Twofold square, int shift) {
    // This is (x - 3) / (x + 3), with less rounding near 0, where the polynomial is steepest.
    T bend = erfc_polynomial(fma(T(2), x.hi / (x.hi + T(3)), T(-1)));
    int n;
    Twofold decay = exp_significand(negated(limited(square, EXP_LIMIT)), n);
    Twofold top = ordered_sum(decay.hi, fma(decay.hi, bend, decay.lo));
    Twofold bottom = exact_sum(T(1), x.hi + x.hi);
    T quotient = top.hi / bottom.hi;
    T rest = fma(-quotient, fma(T(2), x.lo, bottom.lo), top.lo) / bottom.hi;
    return scaled(quotient + rest, n + shift);
}

T erfc_of_size(T x) {
    T size = at_most(magnitude(x), ERF_LIMIT);
    return gaussian_tail(twofold(size), moderate_product(size, size), 0);
}

T op_erf(T x) {
    if (abs(x) < T(1)) return copy_sign(fma(x, erf_polynomial(x * x), x), x);
    return copy_sign(T(1) - erfc_of_size(x), x);
}

T op_erfc(T x) {
    T tail = erfc_of_size(x);
    return sign_bit(x) ? T(2) - tail : tail;
}

T op_ndtr(T x) {
    T size = at_most(magnitude(x), ERF_LIMIT);
    Twofold half_square = moderate_product(size, size * T(0.5));
    T tail = gaussian_tail(times(SPECIAL.sqrt_half, size), half_square, -1);
    return sign_bit(x) ? tail : T(1) - tail;
}

#undef ERF_LIMIT
