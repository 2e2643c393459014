// Generic over float and double: log(exp(a) + exp(b)).
#include "math/exp.glsl" T
#include "math/log.glsl" T

// exp(x) / 2^n - 1, to twice the precision.
Twofold precise_expm1(T x, out int n) {
    T multiple = roundEven(x * MATH.log2_e);
    n = whole_to_int(multiple);
    Twofold r = plus(
        exact_product(multiple, -MATH.ln2_pieces[1]), fma(multiple, -MATH.ln2_pieces[0], x)
    );
    r = plus(r, multiple * -MATH.ln2_pieces[2]);
    Twofold series = twofold(T(0));
    [[dont_unroll]] for (int i = 0; i < JOIN(precise_exp_coefficients, BITS).length(); ++i) {
        series = times(plus(series, JOIN(precise_exp_coefficients, BITS)[i]), r);
    }
    return plus(r, times(series, r));
}

// For exponentials whose sum is near 1, as those of log p and log(1 - p) are.
T cancelling_logaddexp(T larger, T smaller) {
    int n, shift;
    Twofold first = precise_expm1(larger, n), second = precise_expm1(smaller, shift);
    first = plus(times_exactly(first, TWO_TO(n)), TWO_TO(n) - T(1));
    // In units of 2^shift, the terms are near 1 and their tails cannot underflow.
    first = Twofold(scaled(first.hi, -shift), scaled(first.lo, -shift));
    Twofold excess = plus(plus(first, T(1)), second);
    return log1p_of(Twofold(scaled(excess.hi, shift), scaled(excess.lo, shift)));
}

T op_logaddexp(T a, T b) {
    if (is_nan(a) || is_nan(b)) return not_a_number(a);
    T larger = max(a, b), smaller = min(a, b);
    if (!is_finite(larger) || !is_finite(smaller)) return is_zero(larger) ? T(0) : larger;
    Twofold gap = exact_sum(smaller, -larger);
    // Raising a term that could be flushed keeps it for a sum that is not.
    int n, lift = gap.hi < T(-60) ? SIGNIFICAND_BITS : 0;
    Twofold ratio = exp_significand(limited(gap, EXP_LIMIT), n);
    T gain = lift != 0 ? scaled(ratio.hi, n + lift) : log1p_of(times_exactly(ratio, TWO_TO(n)));
    if (lift != 0 && abs(larger) > T(1)) return larger;
    T result = larger * TWO_TO(lift) + gain;
    return abs(result) < gain ? cancelling_logaddexp(larger, smaller) : result * TWO_TO(-lift);
}
