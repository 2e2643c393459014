// Generic over float and double: exponentials.
#include "math/coefficients.glsl" T

// Past this, exp(x) overflows and exp(-x) rounds to zero.
#define EXP_LIMIT R(BITS == 32 ? 105 : 750)

// x = n ln 2 + r, with |r| <= ln 2 / 2, for |x| up to twice EXP_LIMIT.
Twofold reduce_by_ln2(Twofold x, out int n) {
    T multiple = roundEven(x.hi * MATH.log2_e);
    n = whole_to_int(multiple);
    Twofold ln2 = MATH.base_e.of_two;
    return ordered_sum(fma(multiple, -ln2.hi, x.hi), fma(multiple, -ln2.lo, x.lo));
}

// exp(r) - 1 - r.hi.
T exp_remainder(Twofold r) { return fma(r.hi * r.hi, exp_polynomial(r.hi), fma(r.lo, r.hi, r.lo)); }

// exp(x) / 2^n, within a quarter of an ULP: rounding it finds any result that is representable.
Twofold exp_significand(Twofold x, out int n) {
    Twofold r = reduce_by_ln2(x, n), leading = ordered_sum(T(1), r.hi);
    return ordered_sum(leading.hi, leading.lo + exp_remainder(r));
}

Twofold limited(Twofold x, T limit) {
    return Twofold(limited(x.hi, limit), abs(x.hi) < limit ? x.lo : T(0));
}

T exp_of(Twofold x) {
    int n;
    T significand = exp_significand(limited(x, EXP_LIMIT), n).hi;
    return scaled(significand, n);
}

// For |x| <= EXP_LIMIT. It leaves out the tails, for speed.
T moderate_exp(T x) {
    int n;
    T r = reduce_by_ln2(twofold(x), n).hi;
    return scaled(T(1) + fma(r * r, exp_polynomial(r), r), n);
}

T op_exp(T x) { return moderate_exp(limited(x, EXP_LIMIT)); }

T op_expm1(T x) {
    int n;
    // Below the lower limit the result is -1.
    Twofold r = reduce_by_ln2(twofold(at_most(-at_most(-x, T(40)), EXP_LIMIT)), n);
    Twofold offset = exact_sum(T(1), -TWO_TO(-min(n, 2 * SIGNIFICAND_BITS)));
    Twofold leading = ordered_sum(offset.hi, r.hi);
    T result = scaled(leading.hi + (exp_remainder(r) + (leading.lo + offset.lo)), n);
    return copy_sign(result, x);
}
