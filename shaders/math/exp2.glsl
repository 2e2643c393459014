// Generic over float and double: powers of two, exact for whole exponents.
#include "math/exp.glsl" T

T op_exp2(T x) {
    x = limited(x, T(2 * EXPONENT_BIAS));
    T whole = roundEven(x);
    int n;
    T significand = exp_significand(times(MATH.ln2, x - whole), n).hi;
    return is_nan(x) ? x : scaled_far(significand, whole_to_int(whole) + n);
}
