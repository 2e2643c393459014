// Generic over float and double: powers of two, exact for whole exponents.
#include "math/exp.glsl" T

T op_exp2(T x) {
    x = limited(x, T(2 * EXPONENT_BIAS - 2));
    T whole = roundEven(x), r = (x - whole) * MATH.ln2.hi;
    return scaled(T(1) + fma(r * r, exp_polynomial(r), r), whole_to_int(whole));
}
