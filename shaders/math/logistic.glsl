// Generic over float and double: the logistic function, its inverse, and the terms of an entropy.
#include "math/exp.glsl" T
#include "math/log.glsl" T

T op_expit(T x) {
    T small = op_exp(negated(magnitude(x)));
    return (sign_bit(x) ? small : T(1)) / (T(1) + small);
}

T op_logit(T p) {
    if (!(p > T(0.25) && p < T(0.75))) return p == T(1) ? infinity(p) : op_log(wide_ratio(p, T(1) - p));
    // The odds are near 1 here, so it is their excess that must be accurate.
    return log1p_of(over(twofold(p + p - T(1)), exact_sum(T(1), -p)));
}

T op_xlogy(T x, T y) { return x == T(0) && !is_nan(y) ? T(0) : x * op_log(y); }
