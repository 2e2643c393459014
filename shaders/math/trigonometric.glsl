// Generic over float and double: sine, cosine and tangent.
#include "math/quadrant.glsl" T

// These two are for |r| <= pi / 4.
Twofold reduced_sine(Twofold r) {
    T square = r.hi * r.hi;
    return ordered_sum(r.hi, fma(square, fma(r.hi, sin_polynomial(square), T(-0.5) * r.lo), r.lo));
}

Twofold reduced_cosine(Twofold r) {
    T square = r.hi * r.hi;
    Twofold leading = ordered_sum(T(1), T(-0.5) * square);
    T rest = fma(square * square, cos_polynomial(square), fma(-r.hi, r.lo, leading.lo));
    return ordered_sum(leading.hi, rest);
}

// The sine of r plus some quarter turns.
Twofold turned_sine(Twofold r, int quadrant) {
    Twofold value = either((quadrant & 1) != 0, reduced_cosine(r), reduced_sine(r));
    return times_exactly(value, (quadrant & 2) != 0 ? T(-1) : T(1));
}

T op_sin(T x) {
    int quadrant;
    Twofold r = reduce_angle(magnitude(x), quadrant);
    return flip_sign(turned_sine(r, quadrant).hi, x);
}

T op_cos(T x) {
    int quadrant;
    Twofold r = reduce_angle(magnitude(x), quadrant);
    return turned_sine(r, quadrant + 1).hi;
}

T op_tan(T x) {
    int quadrant;
    Twofold r = reduce_angle(magnitude(x), quadrant);
    return flip_sign(over(turned_sine(r, quadrant), turned_sine(r, quadrant + 1)).hi, x);
}
