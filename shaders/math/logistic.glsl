// Generic over float and double: expit (the logistic function), its logarithm and its inverse
// logit, and xlogy and xlog1py.
#include "math/exp.glsl" T
#include "math/log.glsl" T

// 1 / (1 + exp(-x)), in a form whose exponential cannot overflow.
T op_expit(T x) {
    T decay = op_exp(negated(magnitude(x)));
    return div_unchecked(sign_bit(x) ? decay : T(1), T(1) + decay);
}

// log(p / (1 - p)).
T op_logit(T p) {
    bool below_half = p < T(0.5);
    T smaller = below_half ? p : T(1) - p, mag;
    // The odds may be near 1, so compute odds - 1 directly and use log1p.
    if (smaller > TWO_TO(-SIGNIFICAND_BITS)) {
        mag = log1p_of_dd(to_dd(div_unchecked(fma(T(-2), smaller, T(1)), smaller)));
    } else {
        mag = -op_log(smaller);
    }
    return below_half ? -mag : mag;
}

T op_xlogy(T x, T y) { return x == T(0) && !is_nan(y) ? T(0) : x * op_log(y); }
T op_xlog1py(T x, T y) { return x == T(0) && !is_nan(y) ? T(0) : x * op_log1p(y); }

T op_log_expit(T x) {
    if (is_nan(x)) return x;
    T softplus = log1p_of_dd(to_dd(op_exp(negated(magnitude(x)))));
    return negated(sign_bit(x) ? softplus - x : softplus);
}
