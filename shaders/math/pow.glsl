// Generic over float and double: powers, as exp(y log x).
// The product multiplies the logarithm's error by up to EXP_LIMIT, so that has 11 extra bits.
#include "math/exp.glsl" T
#include "math/precise_log.glsl" T

bool is_whole(T x) { return floor(x) == x && (abs(x) >= T(1) || is_zero(x)); }

// x^y, given |x|^y.
T signed_power(T x, T y, T size) {
    bool odd = is_whole(y) && floor(y * T(0.5)) != y * T(0.5);
    return odd ? copy_sign(size, x) : size;
}

T op_pow(T x, T y) {
    int n;
    T size = magnitude(x), m = split_normal(size, MATH.sqrt_half, n);
    if (!is_positive_normal(size) || is_nan(y)) {
        if (is_zero(y) || x == T(1)) return T(1);
        if (is_nan(x) || is_nan(y)) return not_a_number(x);
        if (is_zero(x) || !is_finite(x)) {
            return signed_power(x, y, is_zero(x) == sign_bit(y) ? infinity(x) : T(0));
        }
        m = split_exponent(size, MATH.sqrt_half, n);
    }
    // Any larger exponent, infinity included, gives the same result.
    T reach = TWO_TO(SIGNIFICAND_BITS + 12), exponent = clamp(y, -reach, reach);
    T result = exp_of(moderate_product(precise_log(n, twofold(m - T(1))), exponent));
    return sign_bit(x) && !is_whole(y) ? not_a_number(x) : signed_power(x, y, result);
}
