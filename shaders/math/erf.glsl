// Generic over float and double: the error function and the normal distribution.
#include "math/exp.glsl" T
#include "math/special_coefficients.glsl" T

// Past this, the normal distribution's tail rounds to zero. Half its square is below EXP_LIMIT.
#define ERF_LIMIT T(BITS == 32 ? 14.4 : 38.7)

// The b in erfc(x) = exp(-x^2) (1 + b) / (1 + 2 x), for x >= 0.
T tail_bend(T x) {
    // This is (x - 3) / (x + 3), with less rounding near 0, where the polynomial is steepest.
    return erfc_polynomial(fma(T(2), moderate_ratio(x, x + T(3)), T(-1)));
}

// 2^shift erfc(x), for x >= 0. The square comes apart, since exp magnifies its rounding.
T gaussian_tail(Twofold x, Twofold square, int shift) {
    int n;
    Twofold decay = exp_significand(negated(square), n);
    Twofold top = ordered_sum(decay.hi, fma(decay.hi, tail_bend(x.hi), decay.lo));
    Twofold bottom = exact_sum(T(1), x.hi + x.hi);
    T quotient = moderate_ratio(top.hi, bottom.hi);
    T rest = fma(-quotient, fma(T(2), x.lo, bottom.lo), top.lo) * moderate_reciprocal(bottom.hi);
    return scaled(quotient + rest, n + shift);
}

T op_erf(T x) {
    // The tail is small beside the result, so its roundings hardly count.
    T size = at_most(magnitude(x), T(6)), square = size * size;
    T tail = moderate_exp(-square) * moderate_reciprocal(fma(T(2), size, T(1)));
    T far = T(1) - fma(tail, tail_bend(size), tail);
    return copy_sign(size < T(1) ? fma(x, erf_polynomial(square), x) : far, x);
}

T op_erfc(T x) {
    T size = at_most(magnitude(x), ERF_LIMIT * MATH.sqrt_half);
    T tail = gaussian_tail(twofold(size), moderate_product(size, size), 0);
    return sign_bit(x) ? T(2) - tail : tail;
}

T op_ndtr(T x) {
    T size = at_most(magnitude(x), ERF_LIMIT);
    Twofold half_square = moderate_product(size, size * T(0.5));
    T tail = gaussian_tail(times(SPECIAL.sqrt_half, size), half_square, -1);
    return sign_bit(x) ? tail : T(1) - tail;
}

#undef ERF_LIMIT
