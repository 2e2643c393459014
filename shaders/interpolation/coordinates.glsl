// `locate` finds where an element of the result lies along one axis of x. It returns false if that
// is nowhere. The operand `map` is one of these:
//
// - unless IS_AFFINE, the coordinates, of shape (RANK, p.count);
// - the table of an affine map in floats, or in fixed point if IS_FIXED.
//   kernels/interpolation/affine.py describes it.
//
// Order 0 and some modes jump at certain coordinates, so those are rounded at each step as SciPy's
// float64 ones are. Two more of its roundings matter: that of a negative coordinate plus the period
// in the modes that wrap, and that of 1/2 plus the float just below it, which gives 1.
//
// coordinate_t is the float type of `map`, with COORDINATE_BITS bits, and real_t has REAL_BITS.
// IS_INTEGER says that the coordinates are int32.
#include "core/convert.glsl" int
#include "interpolation/fixed_point.glsl"
#include "interpolation/position.glsl"
#include "math/bits.glsl" real_t
#include "math/remainder.glsl" coordinate_t

#if WIDE
#define to_index to_int64
#define MAX_COORDINATE 4611686018427387904.0  // 2^62
#else
#define to_index int
#define MAX_COORDINATE 1610612736.0  // 1.5 * 2^30, beyond any size
#endif

// The columns of an affine map's table, after those of its matrix.
#define SHIFT OUT_RANK
#define OFFSET (OUT_RANK + 1)
#define ORIGIN (OUT_RANK + 2)
#define ENTRY(axis, column) ((axis) * (OUT_RANK + 3) + (column))

#if !IS_FIXED
void start_estimates(index_t index[OUT_RANK], index_t row_step) {}
void advance_estimates() {}
#endif

#if IS_FIXED
Fixed entry(int axis, int column) { return load_words_map(4 * ENTRY(axis, column)); }

Fixed rounded_coordinate(int axis, index_t index[OUT_RANK], index_t period) {
    Fixed c = entry(axis, OFFSET);
    [[dont_unroll]] for (int j = 0; j < OUT_RANK; ++j) {
        Fixed i, scale = entry(axis, j);
        if (scale == Fixed(0)) continue;
        EACH(k, OUT_RANK) if (k == j) i = to_fixed(index[k]);
        if (j == axis) i = fixed_round(fixed_add(i, entry(axis, SHIFT)));
        c = fixed_round(fixed_add(c, fixed_round(fixed_multiply(i, scale))));
    }
    Fixed moved = fixed_add(c, to_fixed(period));
    bool moves = fixed_is_negative(c) && !fixed_is_negative(moved) && moved != Fixed(0);
    if (moves) c = fixed_round(moved);
    if (c == Fixed(0, 0xfffffc00u, 0x7fffffffu, 0)) c = Fixed(0, 0, 0x80000000u, 0);  // 1/2 - 2^-54
    return c;
}

// Estimates of the coordinates, as 32 bits of fraction in `x` and the whole part in `y`. They serve
// unless they are within their margin of a multiple of 1/2.
uvec2 estimates[RANK], row_steps[RANK];
uint margins[RANK];

uvec2 estimate_add(uvec2 a, uvec2 b) {
    uint carry, fraction = uaddCarry(a.x, b.x, carry);
    return uvec2(fraction, a.y + b.y + carry);
}

uvec2 estimate_product(Fixed scale, uint i) {
    uvec2 high, low;
    umulExtended(scale.yz, uvec2(i), high, low);
    return estimate_add(uvec2(low.y, scale.w * i + high.y), uvec2(high.x, 0));
}

void start_estimates(index_t index[OUT_RANK], index_t row_step) {
    EACH(axis, RANK) {
        Fixed origin = entry(axis, ORIGIN);
        margins[axis] = origin.x;
        estimates[axis] = origin.zw;
        EACH(j, OUT_RANK) {
            Fixed scale = entry(axis, j);
            uvec2 term = estimate_product(scale, uint(index[j]));
            estimates[axis] = estimate_add(estimates[axis], term);
            if (j == ROW_AXIS) row_steps[axis] = estimate_product(scale, uint(row_step));
        }
    }
}

void advance_estimates() {
    EACH(axis, RANK) estimates[axis] = estimate_add(estimates[axis], row_steps[axis]);
}

bool locate(out Position at, int axis, index_t index[OUT_RANK], index_t element) {
    Fixed c = Fixed(0, 0, estimates[axis]);
    if (((c.z + margins[axis]) & 0x7fffffffu) < 2u * margins[axis]) {
        c = rounded_coordinate(axis, index, wrap_period(axis));
    }
    at = Position(to_index(int(c.w)), odd_fraction(c.z >> 8, (c.z << 24 | c.y | c.x) != 0u));
    return true;
}
#elif IS_INTEGER
bool locate(out Position at, int axis, index_t index[OUT_RANK], index_t element) {
    at = Position(to_index(load_map(axis * p.count + element)), real_t(0));
    return true;
}
#else
bool locate(out Position at, int axis, index_t index[OUT_RANK], index_t element) {
#if IS_AFFINE
    coordinate_t c = load_map(ENTRY(axis, OFFSET));
    EACH(j, OUT_RANK) {
        coordinate_t i = coordinate_t(index[j]);
        if (j == axis) i += load_map(ENTRY(axis, SHIFT));
        c += i * load_map(ENTRY(axis, j));
    }
#else
    coordinate_t c = load_map(axis * p.count + element);
#endif
    const coordinate_t LIMIT = coordinate_t(MAX_COORDINATE);
    if (!is_finite(c) || abs(c) > LIMIT) {
        at = Position(0, not_a_number(real_t(0)));
        // In these modes SciPy's weights are NaN, and so is the result.
        if (is_nan(c)) return ORDER > 0 && (p.mode == NEAREST || p.mode == GRID_CONSTANT);
        if (!mode_is_periodic()) c = copy_sign(LIMIT, c);
        else if (is_finite(c)) c = truncated_remainder(c, coordinate_t(p.periods[axis].value));
        else return false;
    }
#if COORDINATE_BITS == 64
    coordinate_t period = coordinate_t(wrap_period(axis));
    if (c < 0 && c > -period) c += period;
    if (c == 0.49999999999999994lf) c = 0.5;
#endif
    at.whole = index_t(abs(c));
    coordinate_t fraction = abs(c) - coordinate_t(at.whole);
#if REAL_BITS == 64
    at.fraction = fraction;
#else
    coordinate_t scaled = fraction * coordinate_t(16777216);
    at.fraction = odd_fraction(uint(scaled), coordinate_t(uint(scaled)) != scaled);
#endif
    if (c < 0) at = mirrored(at, 0);
    return true;
}
#endif
