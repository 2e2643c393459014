// Generic over float and double: sin(pi x) and cos(pi x), for the reflection formulas.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "elementwise/rounding.glsl" T
#include "math/trigonometric.glsl" T

// Returns r with pi x = quadrant * pi / 2 + r. Whole turns are removed from x exactly.
DoubleDouble reduce_half_turns(DoubleDouble x, out int quadrant) {
    x = two_sum(x.hi - T(2) * op_round(x.hi * T(0.5)), x.lo);
    T quarter_turns = roundEven(x.hi + x.hi);
    quadrant = rounded_to_int(quarter_turns);
    return dd_mul(dd_scale(MATH.half_pi, T(2)), two_sum(x.hi - quarter_turns * T(0.5), x.lo));
}

DoubleDouble sin_pi(DoubleDouble x) {
    int quadrant;
    DoubleDouble r = reduce_half_turns(x, quadrant);
    return sin_in_quadrant(r, quadrant);
}

void cos_and_sin_pi(T x, out DoubleDouble cosine, out DoubleDouble sine) {
    int quadrant;
    DoubleDouble r = reduce_half_turns(to_dd(x), quadrant);
    cosine = sin_in_quadrant(r, quadrant + 1);
    sine = sin_in_quadrant(r, quadrant);
}
