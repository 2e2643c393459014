// Generic over float and double: inverse hyperbolic functions, each a form of log(1 + t).
#include "math/log.glsl" T
#include "math/sqrt.glsl" T

// Past this, 1 is lost beside x, and well before x^2 overflows.
bool dwarfs_one(T x) { return x > TWO_TO(SIGNIFICAND_BITS + 2); }

// log(1 + t), or log(2 x) for an x so large that t could not be computed.
T log1p_or_log_twice(Twofold t, T x) {
    return log1p_of(either(dwarfs_one(x), twofold(x), t), int(dwarfs_one(x)), MATH.base_e);
}

T op_asinh(T x) {
    if (!is_finite(x)) return x;
    T size = magnitude(x), square = x * x;
    Twofold t = ordered_sum(size, moderate_ratio(square, T(1) + moderate_root(T(1) + square)));
    return copy_sign(log1p_or_log_twice(t, size), x);
}

T op_acosh(T x) {
    if (x < T(1)) return not_a_number(x);
    if (!is_finite(x)) return x;
    T excess = x - T(1);
    Twofold t = ordered_sum(moderate_root(fma(excess, excess, excess + excess)), excess);
    return log1p_or_log_twice(t, x);
}

T op_atanh(T x) {
    T size = magnitude(x), twice = size + size;
    if (is_nan(x) || size > T(1)) return not_a_number(x);
    if (size == T(1)) return copy_sign(infinity(x), x);
    Twofold t = exact_sum(twice, moderate_ratio(twice * size, T(1) - size));
    return copy_sign(T(0.5) * log1p_of(t), x);
}
