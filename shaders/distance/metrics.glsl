// The metrics. Each is a reduction over the features of two points, with a State of up to four
// numbers: `add` takes in one feature, `combine` joins two states, and `finish` gives the distance.
//
//   METRIC    one of the names below
//   WEIGHTED  whether there is an operand `weights`, with a number for each feature
//   real_t    the type of the sums, which may be narrower than distance_t, the type of the result
//   SINGLE    whether real_t is float
#include "math/divide.glsl" real_t
#include "math/divide.glsl" distance_t
#include "math/log.glsl" real_t
#include "math/pow.glsl" real_t
#include "math/sqrt.glsl" real_t

#define SQEUCLIDEAN 1
#define COSINE 2  // of points with length 1
#define EUCLIDEAN 3
#define SEUCLIDEAN 4  // the weights are the reciprocals of the standard deviations
#define CITYBLOCK 5
#define CHEBYSHEV 6
#define MINKOWSKI 7  // of order p.order
#define HAMMING 8
#define JACCARD 9  // of zeros and ones
#define CANBERRA 10
#define BRAYCURTIS 11
#define MAHALANOBIS 12    // a feature is a pair: the point's, and that of VI times the point
#define JENSENSHANNON 13  // of points with sum 1; an invalid point is negative throughout
#define DICE 14
// These take zeros and ones. Their state counts the features (1, 1), (1, 0), (0, 1) and (0, 0).
#define ROGERSTANIMOTO 15
#define RUSSELLRAO 16
#define SOKALSNEATH 17
#define YULE 18

#define SUMS_SQUARES (METRIC <= SEUCLIDEAN)
// A float32 square can leave the range where SciPy's float64 does not. So the state also has the
// sums for differences that are scaled up and down, as in Blue's algorithm for norms.
#define RESCALES (SUMS_SQUARES && METRIC != COSINE && SINGLE == 1)
const float SCALE_UP = 1.0 * (1 << 30) * (1 << 30) * (1 << 30), SCALE_DOWN = 1 / SCALE_UP;

#if METRIC >= ROGERSTANIMOTO
#define STATE_SIZE 4
#else
#define STATE_SIZE 3
#endif
#if SINGLE
#define State JOIN(vec, STATE_SIZE)
#else
#define State JOIN(dvec, STATE_SIZE)
#endif

real_t weight(index_t k) {
#if WEIGHTED
    real_t w = load_weights(k);
    if (w < 0) report(k, 0);
    return w;
#else
    return real_t(1);
#endif
}

State combine(State s, State t) {
#if METRIC == CHEBYSHEV
    return t.x > s.x ? t : s;  // skips NaN, as SciPy does
#elif METRIC == MINKOWSKI
    // y is the largest difference, and x the sum of powers relative to it, which cannot overflow.
    State high = t.y > s.y ? t : s, low = t.y > s.y ? s : t;
    real_t ratio = low.y == 0 ? 0 : low.y == high.y ? 1 : op_divide(low.y, high.y);
    return State(fma(low.x, op_pow(ratio, p.order), high.x), high.y, 0);
#else
    return s + t;
#endif
}

// (1 + t) log(1 + t) + (1 - t) log(1 - t), for t from 0 to 1. That form cancels for a small t.
real_t divergence(real_t t) {
    bool small = t < 0.5;
    real_t first = op_log1p(small ? op_divide(t + t, 1 - t) : t);
    real_t second = t == 1 ? 0 : op_log1p(small ? -t * t : -t);
    return small ? t * first + second : (1 + t) * first + (1 - t) * second;
}

State add(State s, x_t a, x_t b, real_t w) {
#if SUMS_SQUARES
    real_t u = WEIGHTED != 0 ? w * (a - b) : a - b, v = METRIC == SEUCLIDEAN ? u : a - b;
    s.x = fma(u, v, s.x);
    if (u != 0) s.y = fma(u * SCALE_UP, v * SCALE_UP, s.y);  // v may overflow where w is 0
    s.z = fma(u * SCALE_DOWN, v * SCALE_DOWN, s.z);
    return s;
#elif METRIC == CITYBLOCK
    return State(fma(w, abs(a - b), s.x), 0, 0);
#elif METRIC == CHEBYSHEV
    return combine(s, State(w > 0 ? abs(a - b) : 0, 0, 0));
#elif METRIC == MINKOWSKI
    return combine(s, State(w, abs(a - b) * real_t(w != 0), 0));
#elif METRIC == HAMMING
    return s + State(a == b ? 0 : w, w, 0);
#elif METRIC == JACCARD
    return s + State(a == b ? 0 : w, (a | b) == 0 ? 0 : w, 0);
#elif METRIC == CANBERRA
    real_t total = abs(a) + abs(b);
    return State(fma(w, op_divide(abs(a - b), total == 0 ? 1 : total), s.x), 0, 0);
#elif METRIC == BRAYCURTIS
    return fma(State(w), State(abs(a - b), abs(a + b), 0), s);
#elif METRIC == MAHALANOBIS
    return State(fma(a.x - b.x, a.y - b.y, s.x), 0, 0);
#elif METRIC == JENSENSHANNON
    real_t total = a + b, term = total * divergence(op_divide(abs(a - b), total == 0 ? 1 : total));
    return State(s.x + (a < 0 || b < 0 ? infinity(a) : term), 0, 0);
#elif METRIC == DICE  // as in SciPy, values other than 0 and 1 count by their size
    real_t u = real_t(a), v = real_t(b);
    return fma(State(w), State(u * (1 - v) + (1 - u) * v, u + v, 0), s);
#else
    return fma(State(w), State(a & b, a > b, a < b, (a | b) == 0), s);
#endif
}

// Whether `finish_unscaled` is right for this state.
bool is_in_range(State s) { return !RESCALES || !(s.x < 1e-30 || s.x > 1e38); }

distance_t finish_unscaled(State s) {
#if METRIC == COSINE
    return s.x > 4 ? 2 : s.x * 0.5;
#elif RESCALES && METRIC != SQEUCLIDEAN
    return sqrt_unchecked(s.x);
#elif METRIC == EUCLIDEAN || METRIC == SEUCLIDEAN || METRIC == MAHALANOBIS
    return op_sqrt(s.x);
#elif METRIC == MINKOWSKI
    return distance_t(s.y) * op_pow(s.x, op_divide(real_t(1), p.order));
#elif METRIC == HAMMING
    return op_divide(distance_t(s.x), WEIGHTED != 0 ? distance_t(s.y) : distance_t(p.features));
#elif METRIC == JACCARD
    return op_divide(distance_t(s.x), distance_t(s.y == 0 ? 1 : s.y));
#elif METRIC == BRAYCURTIS
    return op_divide(s.x, s.y);
#elif METRIC == DICE
    return op_divide(distance_t(s.x), distance_t(s.y));
#elif METRIC >= ROGERSTANIMOTO
    distance_t both = s.x, unequal = distance_t(s.y) + s.z, neither = s.w;
    if (METRIC == RUSSELLRAO) return op_divide(unequal + neither, unequal + neither + both);
    if (METRIC == YULE) {
        distance_t discordant = distance_t(s.y) * s.z;
        return discordant == 0 ? 0 : op_divide(2 * discordant, both * neither + discordant);
    }
    return op_divide(2 * unequal, 2 * unequal + (METRIC == SOKALSNEATH ? both : both + neither));
#elif METRIC == JENSENSHANNON
    return op_sqrt(s.x * 0.25);
#else
    return s.x;
#endif
}

distance_t finish(State s) {
#if RESCALES
    if (!is_in_range(s)) {
        real_t sum = s.x < 1 ? s.y : s.z;
        distance_t scale = s.x < 1 ? SCALE_DOWN : SCALE_UP;
        return METRIC == SQEUCLIDEAN ? sum * scale * scale : op_sqrt(sum) * scale;
    }
#endif
    return finish_unscaled(s);
}

// The state of points i and j over every `step`-th feature from k up to `end`.
State sum_features(index_t i, index_t j, index_t k, index_t end, int step) {
    State s = State(0);
    [[dont_unroll]] for (; k < end; k += step) {
        s = add(s, load_x(i * p.features + k), load_y(j * p.features + k), weight(k));
    }
    return s;
}
