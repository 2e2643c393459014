// Generic over float and double: the correctly rounded quotient. Vulkan lets `/` be off by 2.5 ULP,
// and be anything for a divisor that is huge or zero.
#include "math/twofold.glsl" T

#if LOOSE_DIVISION
T op_divide(T x, T y) {
    int exponent, divisor_exponent;
    T a = split_exponent(magnitude(x), T(1), exponent);
    T b = split_exponent(magnitude(y), T(1), divisor_exponent);
    exponent -= divisor_exponent + int(a < b);
    if (a < b) a += a;

    // The quotient is in [1, 2). It rounds to a neighbour if over half a last place is left.
    T slope = T(1) / b, quotient = a * slope;
    [[unroll]] for (int step = 0; step < BITS / 32; ++step) {
        quotient += product_residual(a, quotient, b) * slope;
    }
    quotient = clamp(quotient, T(1), T(2));
    T rest = product_residual(a, quotient, b), last_place = TWO_TO(1 - SIGNIFICAND_BITS);
    bool moves = abs(rest + rest) > b * last_place;
    if (moves) quotient += copy_sign(last_place, rest);

    T result = scaled_far(quotient, exponent);
    if (exponent < 1 - EXPONENT_BIAS && exponent >= 1 - EXPONENT_BIAS - SIGNIFICAND_BITS) {
        // A subnormal was rounded twice, so what looked like a tie may have been none.
        T lost = quotient - scaled_far(result, -exponent);
        bool tie = abs(lost) == TWO_TO(1 - EXPONENT_BIAS - SIGNIFICAND_BITS - exponent);
        bool beyond = rest != T(0) && (sign_bit(rest) != moves) == sign_bit(lost);
        if (tie && beyond) result = scaled_far(quotient + lost, exponent);
    }

    bool vanishes = is_zero(x) || is_infinite(y), grows = is_infinite(x) || is_zero(y);
    if (vanishes || grows) result = grows ? infinity(x) : T(0);
    if ((vanishes && grows) || is_nan(x) || is_nan(y)) return not_a_number(x);
    return flip_sign(flip_sign(result, x), y);
}
#else
T op_divide(T x, T y) { return x / y; }
#endif
