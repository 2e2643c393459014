// Generic over float and double: numbers of twice the precision, held as the sum of two.
// These need a strict shader, and no fused `fma`.
#include "math/scaling.glsl" T

#define Twofold JOIN(twofold, BITS)

// `hi` is the sum, rounded.
struct Twofold {
    T hi;
    T lo;
};

Twofold twofold(T x) { return Twofold(x, T(0)); }
Twofold negated(Twofold a) { return Twofold(-a.hi, -a.lo); }
Twofold either(bool first, Twofold a, Twofold b) {
    return Twofold(first ? a.hi : b.hi, first ? a.lo : b.lo);
}

// `factor` is a power of two, or its negative.
Twofold times_exactly(Twofold a, T factor) { return Twofold(a.hi * factor, a.lo * factor); }

// Exact if |a| >= |b|, or if a is a multiple of b's last place.
Twofold ordered_sum(T a, T b) {
    T sum = a + b;
    return Twofold(sum, b - (sum - a));
}

Twofold exact_sum(T a, T b) {
    T sum = a + b, from_b = sum - a;
    return Twofold(sum, (a - (sum - from_b)) + (b - from_b));
}

T upper_half(T x) {
    T spread = x * (TWO_TO((SIGNIFICAND_BITS + 1) / 2) + T(1));
    return spread - (spread - x);
}

// Dekker's product, for operands and a result that are far from underflow and overflow.
// Each partial product is exact, so it does not matter whether `fma` is fused.
Twofold moderate_product(T a, T b) {
    T product = a * b, a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
    return Twofold(product, fma(a2, b2, fma(a2, b1, fma(a1, b2, a1 * b1 - product))));
}

// Near either end of the range the partial products would be lost, so this one only rounds there.
Twofold exact_product(T a, T b) {
    Twofold product = moderate_product(a, b);
    T least = min(min(abs(a), abs(b)), abs(product.hi));
    bool sound = least > TWO_TO(2 * SIGNIFICAND_BITS - EXPONENT_BIAS) && is_finite(product.lo);
    return Twofold(product.hi, sound ? product.lo : T(0));
}

Twofold plus(Twofold a, T b) {
    Twofold sum = exact_sum(a.hi, b);
    return ordered_sum(sum.hi, sum.lo + a.lo);
}

// The relative error stays small however much cancels.
Twofold plus(Twofold a, Twofold b) {
    Twofold high = exact_sum(a.hi, b.hi), low = exact_sum(a.lo, b.lo);
    Twofold sum = ordered_sum(high.hi, high.lo + low.hi);
    return ordered_sum(sum.hi, sum.lo + low.lo);
}

Twofold times(Twofold a, T b) {
    Twofold product = exact_product(a.hi, b);
    return ordered_sum(product.hi, fma(a.lo, b, product.lo));
}

Twofold times(Twofold a, Twofold b) {
    Twofold product = exact_product(a.hi, b.hi);
    return ordered_sum(product.hi, fma(a.lo, b.hi, fma(a.hi, b.lo, product.lo)));
}

Twofold over(Twofold a, Twofold b) {
    T quotient = wide_ratio(a.hi, b.hi);
    Twofold back = exact_product(quotient, b.hi);
    T rest = fma(-quotient, b.lo, ((a.hi - back.hi) - back.lo) + a.lo);
    return ordered_sum(quotient, wide_ratio(rest, b.hi));
}
