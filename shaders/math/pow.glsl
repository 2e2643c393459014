// Generic over float and double: powers, as exp(y log x).
// The product multiplies the logarithm's error by up to EXP_LIMIT, so that has 11 extra bits.
#include "math/exp.glsl" T

// atanh(r) if `turn` is 1, for |r| <= 0.172; atan(r) if it is -1, for |r| <= 1/8.
Twofold precise_arc(Twofold r, T turn) {
    Twofold square = times_exactly(times(r, r), turn);
    Twofold series = ordered_sum(MATH.third.hi, square.hi * precise_atanh_polynomial(square.hi));
    series.lo += fma(square.lo, T(0.2), MATH.third.lo);
    Twofold rest = times(times(square, r), series), sum = ordered_sum(r.hi, rest.hi);
    return ordered_sum(sum.hi, sum.lo + (r.lo + rest.lo));
}

// log(2^n (1 + f)), for 1 + f between the roots of 1/2 and 2.
Twofold precise_log(int n, Twofold f) {
    Twofold half_log = precise_arc(over(f, plus(f, T(2))), T(1));
    return plus(times(MATH.ln2, T(n)), times_exactly(half_log, T(2)));
}

bool is_whole(T x) { return floor(x) == x && (abs(x) >= T(1) || is_zero(x)); }

T op_pow(T x, T y) {
    T size = magnitude(x);
    if (is_zero(y) || x == T(1)) return T(1);
    if (is_nan(x) || is_nan(y)) return not_a_number(x);
    T result;
    if (is_zero(x) || !is_finite(x)) {
        result = is_zero(x) == sign_bit(y) ? infinity(x) : T(0);
    } else {
        if (sign_bit(x) && !is_whole(y)) return not_a_number(x);
        int n;
        T m = split_exponent(size, MATH.sqrt_half, n);
        // Any larger exponent, infinity included, gives the same result.
        T exponent = limited(y, TWO_TO(SIGNIFICAND_BITS + 12));
        result = exp_of(times(precise_log(n, twofold(m - T(1))), exponent));
    }
    bool odd = is_whole(y) && !is_whole(y * T(0.5));
    return odd ? copy_sign(result, x) : result;
}
