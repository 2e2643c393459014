// Generic over float and double: log(exp(a) + exp(b)).
#include "math/exp.glsl" T
#include "math/log.glsl" T
#include "math/precise_log.glsl" T

// exp(x) / 2^n, with 6 extra bits.
Twofold finer_exp(Twofold x, out int n) {
    Twofold r = reduce_by_ln2(x, n), square = moderate_product(r.hi, T(0.5) * r.hi);
    Twofold linear = ordered_sum(T(1), r.hi), sum = ordered_sum(linear.hi, square.hi);
    T tails = fma(r.lo, sum.hi, square.lo) + (linear.lo + sum.lo);
    return ordered_sum(sum.hi, fma(square.hi * (r.hi + r.hi), finer_exp_polynomial(r.hi), tails));
}

// log(1 + x), for x from 0 to 1.
Twofold precise_log1p(Twofold x) {
    bool halved = x.hi > T(2) * MATH.sqrt_half - T(1);
    T factor = halved ? T(0.5) : T(1);
    Twofold f = ordered_sum(factor - T(1), x.hi * factor);
    return precise_log(int(halved), Twofold(f.hi, fma(x.lo, factor, f.lo)));
}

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
        series = horner_step(series, r, JOIN(precise_exp_coefficients, BITS)[i]);
    }
    return plus(r, times(times(series, r), r));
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
    T larger = max(a, b), smaller = min(a, b);
    if (!is_finite(a) || !is_finite(b)) {
        return is_nan(a) || is_nan(b) ? not_a_number(a) : is_zero(larger) ? T(0) : larger;
    }
    int n;
    Twofold gap = exact_sum(smaller, -larger);
    Twofold ratio = finer_exp(either(gap.hi > -EXP_LIMIT, gap, twofold(-EXP_LIMIT)), n);
    // The extra bits let most of the gain cancel, so that few subgroups have a lane on the slow path.
    if (gap.hi > T(-50)) {
        Twofold gain = precise_log1p(times_exactly(ratio, TWO_TO(n)));
        T result = (larger + gain.hi) + gain.lo;
        if (T(80) * abs(result) >= gain.hi) return result;
    } else {
        if (abs(larger) > T(1)) return larger;
        // Raising a term that could be flushed keeps it for a sum that is not.
        T gain = scaled(ratio.hi, n + SIGNIFICAND_BITS);
        T result = larger * TWO_TO(SIGNIFICAND_BITS) + gain;
        if (abs(result) >= gain) return result * TWO_TO(-SIGNIFICAND_BITS);
    }
    return cancelling_logaddexp(larger, smaller);
}
