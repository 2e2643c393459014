// Generic over complex types: exponentials.
#include "math/exp.glsl" R
#include "math/trigonometric.glsl" R

void cos_and_sin(Twofold angle, out Twofold cosine, out Twofold sine) {
    int quadrant;
    Twofold r = reduce_angle(magnitude(angle.hi), quadrant);
    // The tail of a large angle may hold more quarter turns, until it has no accuracy left.
    if (angle.lo != R(0) && abs(angle.lo) < R(65536)) {
        r = plus(r, flip_sign(angle.lo, angle.hi));
        R more = roundEven(r.hi * MATH.two_over_pi);
        r = plus(r, times(MATH.half_pi, -more));
        quadrant += whole_to_int(more);
    }
    cosine = turned_sine(r, quadrant + 1);
    sine = times_exactly(turned_sine(r, quadrant), copy_sign(R(1), angle.hi));
}

// 2^n size wave, for a size >= 0. It overflows or underflows only if the result does.
R scaled_product(Twofold size, Twofold wave, int n) {
    R lifted = times(times_exactly(size, TWO_TO(SIGNIFICAND_BITS)), wave).hi;
    return scaled_far(copy_sign(lifted, wave.hi), n - SIGNIFICAND_BITS);
}

// exp(x + i y), less 1 if asked.
T exp_of(Twofold x, Twofold y, bool less_one) {
    if (is_infinite(x.hi) && !is_finite(y.hi)) {
        if (sign_bit(x.hi)) return T(less_one ? R(-1) : R(0), copy_sign(R(0), y.hi));
        return T(x.hi, not_a_number(x.hi));
    }
    int n;
    Twofold cosine, sine, size = exp_significand(limited(x, R(2) * EXP_LIMIT), n);
    cos_and_sin(y, cosine, sine);
    T result = T(scaled_product(size, cosine, n), y.hi == R(0) ? y.hi : scaled_product(size, sine, n));
    if (less_one && is_finite(result.x)) {
        // The tail of the product holds what subtracting 1 would lose.
        result.x = (result.x - R(1)) + scaled_far(times(size, cosine).lo, n);
    }
    return result;
}

T op_exp(T z) { return exp_of(twofold(z.x), twofold(z.y), false); }
T op_expm1(T z) { return exp_of(twofold(z.x), twofold(z.y), true); }
