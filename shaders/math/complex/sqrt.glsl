// Generic over complex types: the square root whose real part is not negative.
#include "math/complex/modulus.glsl" T
#include "math/sqrt.glsl" R

// The parts of the root by size: t = sqrt((|z| + |x|) / 2), and |y| / 2t. For a finite z.
T root_parts(T z) {
    if (larger_part(z) == R(0)) return T(0);
    int n = nearest_exponent(z) >> 1, exponent;
    T unit = scaled(z, -2 * n);
    Twofold sum = plus(moderate_root(squared_modulus(unit)), abs(unit.x));
    Twofold t = moderate_root(times_exactly(sum, R(0.5)));
    R y = split_exponent(magnitude(z.y), R(1), exponent);
    R smaller = is_zero(z.y) ? R(0) : scaled_far(over(twofold(y), t).hi, exponent - n - 1);
    return T(t.hi * TWO_TO(n), smaller);
}

T op_sqrt(T z) {
    T parts;
    if (has_finite_parts(z)) parts = root_parts(z);
    else if (is_infinite(z.y)) parts = T(infinity(z.x));
    else if (is_nan(z.x) || is_finite(z.x)) parts = T(not_a_number(z.x));
    else parts = T(infinity(z.x), is_nan(z.y) ? z.y : R(0));
    if (sign_bit(z.x)) parts = parts.yx;
    return T(parts.x, copy_sign(parts.y, z.y));
}
