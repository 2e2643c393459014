// Generic over float and double: hyperbolic sine, cosine and tangent.
#include "math/exp.glsl" T

// cosh(x) and sinh(x) over 2^n, for x from 0 to twice EXP_LIMIT. They share the even and the odd
// part of one exponential, so nothing is divided and little cancels.
void cosh_and_sinh(T x, out Twofold cosine, out Twofold sine, out int n) {
    Twofold r = reduce_by_ln2(twofold(x), n);
    T square = r.hi * r.hi;
    T even = fma(square, cosh_polynomial(square), r.hi * r.lo);
    T odd = fma(r.hi * square, sinh_polynomial(square), r.lo);
    T ratio = TWO_TO(-2 * min(n, SIGNIFICAND_BITS));
    Twofold up = ordered_sum(T(1), r.hi), down = times_exactly(ordered_sum(T(1), -r.hi), ratio);
    Twofold sum = ordered_sum(up.hi, down.hi), difference = ordered_sum(up.hi, -down.hi);
    T more = T(1) + ratio, less = T(1) - ratio;
    cosine = ordered_sum(sum.hi, fma(even, more, fma(odd, less, sum.lo + (up.lo + down.lo))));
    sine = ordered_sum(
        difference.hi, fma(even, less, fma(odd, more, difference.lo + (up.lo - down.lo)))
    );
    n -= 1;
}

T op_sinh(T x) {
    int n;
    Twofold cosine, sine;
    cosh_and_sinh(at_most(magnitude(x), EXP_LIMIT), cosine, sine, n);
    return copy_sign(scaled(sine.hi, n), x);
}

T op_cosh(T x) {
    int n;
    Twofold cosine, sine;
    cosh_and_sinh(at_most(magnitude(x), EXP_LIMIT), cosine, sine, n);
    return scaled(cosine.hi, n);
}

T op_tanh(T x) {
    T size = magnitude(x), square = x * x;
    T near = fma(size * square, tanh_polynomial(square), size);
    T far = T(1) - T(2) * moderate_reciprocal(moderate_exp(T(2) * min(size, T(20))) + T(1));
    return copy_sign(size > T(0.625) ? far : near, x);
}
