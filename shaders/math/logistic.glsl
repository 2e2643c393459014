// Generic over float and double: the logistic function, its inverse, and the terms of an entropy.
#include "math/exp.glsl" T
#include "math/log.glsl" T

T op_expit(T x) {
    T small = op_exp(negated(magnitude(x)));
    return moderate_ratio(sign_bit(x) ? small : T(1), T(1) + small);
}

T op_logit(T p) {
    bool low = p < T(0.5);
    T less = low ? p : T(1) - p, size;
    // The odds may be near 1, so it is their excess that must be accurate.
    if (less > TWO_TO(-SIGNIFICAND_BITS)) {
        size = log1p_of(twofold(moderate_ratio(fma(T(-2), less, T(1)), less)));
    } else {
        size = -op_log(less);
    }
    return low ? -size : size;
}

T op_xlogy(T x, T y) { return x == T(0) && !is_nan(y) ? T(0) : x * op_log(y); }
