// Generic over float and double: the regularised incomplete beta and gamma functions.
//
// I(x; a, b) is the integral of t^(a - 1) (1 - t)^(b - 1) / beta(a, b) from 0 to x. With y = 1 - x,
// it is the density x^a y^b / beta(a, b) times a factor that varies slowly. The smaller tail is
// computed, and the other is 1 minus it. gammainc(a, z) is the limit of I(z / b; a, b) for large b.
//
// `distance` is a - (a + b) x: how far x is below the mean. Results are sensitive to it, so it is
// computed exactly. A DoubleDouble (dd) is an unevaluated sum hi + lo of two T.
#include "math/gamma.glsl" T
#include "math/incomplete_coefficients.glsl" T

// Below this a parameter is small: most of the mass lies near its end of the interval.
#define SMALL T(0.75)
// A parameter this large is as good as infinite beside one below LARGE.
#define HUGE TWO_TO(2 * SIGNIFICAND_BITS + 16)
// The continued fraction needs about sqrt(min(a, b)) steps, so from here on quadrature is used.
#define LARGE T(BITS == 32 ? 100 : 200)
// Both series converge in under half as many terms.
#define MAX_TERMS 300

// excess - a log(1 + excess / a), which is never negative. The caller gives that logarithm too.
DoubleDouble deviance(T a, DoubleDouble excess, DoubleDouble log_ratio) {
    if (a > T(1) && excess.hi > T(-0.29) * a && excess.hi < T(0.41) * a) {
        // The terms cancel, so expand log(1 + excess / a) = 2 atanh(r).
        T scale = a > TWO_TO(64) ? TWO_TO(-40) : T(1);
        DoubleDouble scaled = dd_scale(excess, scale);
        DoubleDouble r = dd_div(scaled, dd_add(scaled, a * (scale + scale)));
        T square = r.hi * r.hi;
        DoubleDouble series = dd_add(MATH.third, square * precise_atanh_polynomial(square));
        DoubleDouble factor = dd_add(dd_mul(dd_mul(dd_add(r, T(-1)), r), series), T(1));
        return dd_mul(dd_mul(excess, r), factor);
    }
    // The density underflows long before either limit, and the product below could overflow.
    if (max(a, excess.hi) > TWO_TO(20)) return to_dd(TWO_TO(16));
    return dd_add(excess, dd_mul(log_ratio, -a));
}

// The same for excess = a z with z from -0.66 to 2, to working precision.
T quick_deviance(T a, T z) {
    T r = z * rcp_unchecked(T(2) + z);
    return a * z * r * fma(fma(r, r, -r), wide_atanh_polynomial(r * r), T(1));
}

// I(x; a, b) over the density, for large a and b. With t = x - x y w, that is the integral over
// w > 0 of exp(-slope w - quick_deviance(a - 1, -y w) - quick_deviance(b - 1, x w)). It is close to
// a Gaussian's tail whatever a and b are, so one rule of Gauss-Legendre quadrature serves them all.
T tail_by_quadrature(T a, T b, T x, T y, T distance) {
    const T CUTOFF = T(BITS == 32 ? 18 : 38);  // the exponent past which nothing counts
    T p = a - T(1), q = b - T(1), slope = distance + (x - y);
    // The interval ends where the exponent's quadratic part reaches the cutoff, corrected by one
    // Newton step.
    T sigma = inversesqrt(p * y * y + q * x * x), score = slope * sigma;
    T end = sigma * (T(2) * CUTOFF) / (score + sqrt(fma(score, score, T(2) * CUTOFF)));
    T exponent = slope * end + quick_deviance(p, -y * end) + quick_deviance(q, x * end);
    T rate = slope + p * y * (y * end) / (T(1) - y * end) + q * x * (x * end) / (T(1) + x * end);
    end += (CUTOFF - exponent) / rate;
    T sum = T(0);
    [[dont_unroll]] for (int i = 0; i < JOIN(legendre_nodes, BITS).length(); ++i) {
        T w = end * JOIN(legendre_nodes, BITS)[i];
        exponent = fma(slope, w, quick_deviance(p, -y * w) + quick_deviance(q, x * w));
        sum = fma(JOIN(legendre_weights, BITS)[i], exp_unchecked(-exponent), sum);
    }
    return sum * end;
}

// min(a, 1) I(x; a, b) over the density, by the continued fraction of DiDonato and Morris. Steed's
// method sums the differences of its convergents, so that rounding errors do not pile up.
T tail_by_fraction(T a, T b, T x, T y, T distance) {
    a = min(a, HUGE);
    T offset = distance + T(1), rising = max(a, T(1)), inverse = rcp_unchecked(a + T(1));
    T ratio = div_unchecked(div_unchecked(a + T(1), rising), offset), term = ratio;
    DoubleDouble sum = to_dd(term);
    T total = a + b;
    [[dont_unroll]] for (int i = 1; i <= MAX_TERMS; ++i) {
        T n = T(i), next_inverse = rcp_unchecked(a + fma(T(2), n, T(1)));
        T shared_part = (b - n) * x * n;
        T numerator = (rising * inverse) * ((total + (n - T(1))) * x * inverse) * shared_part;
        rising = a + n;
        T denominator = fma(rising * next_inverse, fma(n, T(1) + y, offset),
                            fma(shared_part, inverse, n));
        T product = numerator * ratio;
        ratio = rcp_unchecked(denominator + product);
        term *= -product * ratio;
        sum = fast_two_sum(sum.hi, term + sum.lo);
        if (abs(term) < sum.hi * TWO_TO(-SIGNIFICAND_BITS - 3)) break;
        inverse = next_inverse;
    }
    return sum.hi;
}

// I(edge; a, b) - I(fraction * edge; a, b) over the density at `edge`, for a small `a`. It
// integrates the power series of (1 - t)^(b - 1) term by term.
T mass_below_edge(T a, T b, T edge, T fraction) {
    T log_fraction = op_log(fraction), exponent = a * log_fraction, decay = op_expm1(exponent);
    T first = exponent > -TWO_TO(-SIGNIFICAND_BITS) ? -log_fraction : -decay / a;
    T term = T(1), power = T(1) + decay, sum = T(0), series = T(0);
    [[dont_unroll]] for (int n = 1; n <= MAX_TERMS; ++n) {
        term *= div_unchecked((T(n) - b) * edge, T(n));
        power *= fraction;
        sum += div_unchecked(fma(-term, power, term), a + T(n));
        series += term;
        if (abs(term) < TWO_TO(-SIGNIFICAND_BITS - 3)) break;
    }
    return (first + sum) / ((T(1) - edge) * (T(1) + series));
}

// Above this x, the continued fraction of the upper tail is the faster one. `a` is small.
T edge_for_small(T b) { return b > SMALL ? div_by_large(SMALL, b + SMALL) : T(0.5); }

// I(x; a, b), or 1 minus it if `upper`. `extra` times the density is added to the upper tail.
T tail_probability(bool upper, T a, T b, T x, T distance, DoubleDouble log_density, T extra) {
    // On the edge itself, compute the tail that is wanted, since the other may be very near 1.
    T edge = edge_for_small(b);
    bool mirrored = a < SMALL ? x > edge || (x == edge && upper) : distance < T(0);
    T y = T(1) - x, p = mirrored ? b : a, q = mirrored ? a : b, tail = T(0);
    if (log_density.hi > T(-2) * EXP_LIMIT) {
        T u = mirrored ? y : x, v = mirrored ? x : y, below = mirrored ? -distance : distance;
        int n, shift;
        T unit = split_exponent(min(p, T(1)), T(1), shift);
        T factor = min(p, q) >= LARGE
            ? tail_by_quadrature(p, q, u, v, below)
            : fma(extra, min(p, T(1)), tail_by_fraction(p, q, u, v, below));
        DoubleDouble density = exp_significand(log_density, n);
        tail = mul_pow2_any(dd_mul(density, div_unchecked(factor, unit)).hi, n - shift);
    }
    tail = min_keep_nan(tail, T(1));
    return mirrored == upper ? tail : T(1) - tail;
}

T incomplete_gamma(T a, T x, bool upper) {
    if (is_nan(a) || is_nan(x) || a < T(0) || x < T(0)) return not_a_number(x);
    if (a == T(0) || x == T(0) || is_infinite(a) || is_infinite(x)) {
        return a == x ? not_a_number(x) : T((x > a) != upper);
    }
    // If `a` is small, the lower tail is too near 1 to subtract. So the upper tail is computed at
    // the edge, and the mass between x and the edge is added.
    T extra = T(0), edge = edge_for_small(HUGE);
    T t = min(x, TWO_TO(20)) * TWO_TO(-2 * SIGNIFICAND_BITS - 16);
    if (upper && a < SMALL && t < edge) {
        extra = mass_below_edge(a, HUGE, edge, x / (edge * HUGE));
        t = edge;
        x = edge * HUGE;
    }
    DoubleDouble excess = two_sum(x, -a), log_a = log_of_abs(to_dd(a));
    DoubleDouble log_ratio = dd_add(log_of_abs(to_dd(x)), negated(log_a));
    DoubleDouble exponent =
        dd_add(deviance(a, excess, log_ratio), log_scaled_gamma(to_dd(a), log_a));
    return tail_probability(upper, a, HUGE, t, -excess.hi, negated(exponent), extra);
}

T op_gammainc(T a, T x) { return incomplete_gamma(a, x, false); }
T op_gammaincc(T a, T x) { return incomplete_gamma(a, x, true); }

T op_betainc(T a, T b, T x) {
    if (is_nan(a) || is_nan(b) || is_nan(x) || min(min(a, b), x) < T(0) || x > T(1)) {
        return not_a_number(x);
    }
    if (a == b && (a == T(0) || is_infinite(a))) return not_a_number(x);
    if (a == T(0) || is_infinite(b)) return T(x > T(0));
    if (b == T(0) || is_infinite(a) || x == T(0) || x == T(1)) return T(x == T(1));

    // I(x; a, b) = 1 - I(1 - x; b, a), and 1 - x is exact above 1/2.
    bool upper = x > T(0.5);
    T p = upper ? b : a, q = upper ? a : b, t = upper ? T(1) - x : x;
    if (is_infinite(p + q)) {  // the distribution is then narrower than any gap between floats
        p *= T(0.5);
        q *= T(0.5);
    }
    T extra = T(0), edge = edge_for_small(q);
    if (upper && p < SMALL && t < edge) {  // as in incomplete_gamma
        extra = mass_below_edge(p, q, edge, t / edge);
        t = edge;
    }
    DoubleDouble s = two_sum(p, q), log_s = log_of_abs(s);
    // An exact product needs factors that are far from overflow and underflow.
    int shift = s.hi > TWO_TO(EXPONENT_BIAS / 2) ? EXPONENT_BIAS / 2 : 0;
    T minus_t = -t * TWO_TO(shift);
    DoubleDouble scaled = dd_scale(s, TWO_TO(-shift));
    DoubleDouble distance =
        dd_add(dd_add(two_product(scaled.hi, minus_t), p), two_product(scaled.lo, minus_t));
    DoubleDouble log_density = log_scaled_gamma(s, log_s);
    [[dont_unroll]] for (int side = 0; side < 2; ++side) {
        T count = side == 0 ? p : q;
        DoubleDouble share = dd_select(side == 0, to_dd(t), two_sum(T(1), -t));
        DoubleDouble log_count = log_of_abs(to_dd(count));
        DoubleDouble log_ratio = dd_add(dd_add(log_s, negated(log_count)), log_of_abs(share));
        DoubleDouble excess = dd_select(side == 0, negated(distance), distance);
        DoubleDouble exponent =
            dd_add(deviance(count, excess, log_ratio), log_scaled_gamma(to_dd(count), log_count));
        log_density = dd_add(log_density, negated(exponent));
    }
    return tail_probability(upper, p, q, t, distance.hi, log_density, extra);
}

#undef SMALL
#undef HUGE
#undef LARGE
#undef MAX_TERMS
