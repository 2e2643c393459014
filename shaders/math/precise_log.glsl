// Generic over float and double: logarithms with 11 extra bits.
#include "math/coefficients.glsl" T

// atanh(r) if `turn` is 1, for |r| <= 0.172; atan(r) if it is -1, for |r| <= 1/8.
// It leaves `hi` unrounded.
Twofold precise_arc(Twofold r, T turn) {
    Twofold square = moderate_product(r.hi, turn * r.hi), cube = moderate_product(square, r.hi);
    Twofold series = ordered_sum(MATH.third.hi, square.hi * precise_atanh_polynomial(square.hi));
    series.lo += fma(square.lo, T(0.2), MATH.third.lo);
    // The tail of r counts times the slope, 1 / (1 - square).
    T tail = fma(r.lo, fma(square.hi, square.hi, square.hi), r.lo);
    return horner_step(series, cube, Twofold(r.hi, tail));
}

// log(2^n (1 + f)), for 1 + f between the roots of 1/2 and 2. That of 1 + f is 2 atanh(f / (2 + f)).
Twofold precise_log(int n, Twofold f) {
    T slope = moderate_reciprocal(T(2) + f.hi), r = f.hi * slope;
    T rest = product_residual(fma(T(-2), r, f.hi), r, f.hi) + fma(-r, f.lo, f.lo);
    Twofold arc = precise_arc(Twofold(r, rest * slope), T(1)), ln2 = MATH.base_e.of_two;
    Twofold sum = ordered_sum(T(n) * ln2.hi, T(2) * arc.hi);
    return ordered_sum(sum.hi, fma(T(n), ln2.lo, fma(T(2), arc.lo, sum.lo)));
}
