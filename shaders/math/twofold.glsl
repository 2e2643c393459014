// Generic over float and double: numbers of twice the precision, held as the sum of two.
// These need a strict shader, but no fused `fma`: one only makes them faster.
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

// A "moderate" number is far from underflow and overflow. Near either end of the range the tail of
// a product would be lost, so `exact_product` only rounds there.
#if FUSED_FMA
Twofold moderate_product(T a, T b) {
    T product = a * b;
    return Twofold(product, fma(a, b, -product));
}

Twofold exact_product(T a, T b) {
    Twofold product = moderate_product(a, b);
    return Twofold(product.hi, abs(product.lo) < abs(product.hi) ? product.lo : T(0));
}

// c - a b, for a moderate product that nearly cancels c.
T product_residual(T c, T a, T b) { return fma(-a, b, c); }

// These two are for a divisor above 0. A strict `/` branches, and is slow for a dividend of 0.
T moderate_reciprocal(T b) {
#if BITS == 32
    T root = inversesqrt(b), slope = root * root;
    return fma(product_residual(T(1), b, slope), slope, slope);
#else
    return T(1) / b;
#endif
}

T moderate_ratio(T a, T b) {
    T slope = moderate_reciprocal(b), quotient = a * slope;
    return fma(product_residual(a, quotient, b), slope, quotient);
}
#else
T upper_half(T x) {
    T spread = x * (TWO_TO((SIGNIFICAND_BITS + 1) / 2) + T(1));
    return spread - (spread - x);
}

// Dekker's product. Each partial product is exact, so it does not matter whether `fma` is fused.
Twofold moderate_product(T a, T b) {
    T product = a * b, a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
    return Twofold(product, fma(a2, b2, fma(a2, b1, fma(a1, b2, a1 * b1 - product))));
}

Twofold exact_product(T a, T b) {
    Twofold product = moderate_product(a, b);
    T least = min(min(abs(a), abs(b)), abs(product.hi));
    bool sound = least > TWO_TO(2 * SIGNIFICAND_BITS - EXPONENT_BIAS) && is_finite(product.lo);
    return Twofold(product.hi, sound ? product.lo : T(0));
}

T product_residual(T c, T a, T b) {
    Twofold product = moderate_product(a, b);
    return (c - product.hi) - product.lo;
}

T moderate_reciprocal(T b) { return T(1) / b; }
T moderate_ratio(T a, T b) { return a / b; }
#endif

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

// The next three are quicker, and leave `hi` a few last places from the sum.
Twofold moderate_product(Twofold a, T b) {
    Twofold product = moderate_product(a.hi, b);
    return Twofold(product.hi, fma(a.lo, b, product.lo));
}

Twofold moderate_product(Twofold a, Twofold b) {
    Twofold product = moderate_product(a, b.hi);
    return Twofold(product.hi, fma(a.hi, b.lo, product.lo));
}

// A step of Horner's rule, sum x + c, where c is the larger term.
Twofold horner_step(Twofold sum, Twofold x, Twofold c) {
    Twofold product = moderate_product(sum, x), next = ordered_sum(c.hi, product.hi);
    return Twofold(next.hi, next.lo + (product.lo + c.lo));
}

// For a moderate b.
Twofold over(Twofold a, Twofold b) {
    T slope = copy_sign(moderate_reciprocal(abs(b.hi)), b.hi), quotient = a.hi * slope;
    Twofold back = exact_product(quotient, b.hi);
    T rest = fma(-quotient, b.lo, ((a.hi - back.hi) - back.lo) + a.lo);
    return ordered_sum(quotient, rest * slope);
}
