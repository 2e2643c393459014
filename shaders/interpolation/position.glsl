// A coordinate along one axis of x, and what the boundary modes make of it. The whole part is kept
// apart, so that a float32 fraction is as precise far from the origin as near it.
#include "interpolation/boundary.glsl"

struct Position {
    index_t whole;
    real_t fraction;  // from 0 to 1
};

// A fraction of 24 bits, rounded to odd. It is then 0 or 1/2 only if the exact one is, it stays on
// the same side of those, and 1 - fraction is exact.
real_t odd_fraction(uint bits, bool has_more_bits) {
    return real_t(bits | uint(has_more_bits)) * real_t(1.0 / 16777216.0);
}

// pivot - at
Position mirrored(Position at, index_t pivot) {
    if (at.fraction == real_t(0)) return Position(pivot - at.whole, at.fraction);
    return Position(pivot - at.whole - 1, real_t(1) - at.fraction);
}

bool mode_is_periodic() { return p.mode >= MIRROR; }

// The period of the two modes that wrap, and 0 for the others.
index_t wrap_period(int axis) {
    return p.mode == WRAP ? p.sizes[axis] - 1 : p.mode == GRID_WRAP ? p.sizes[axis] : index_t(0);
}

// Brings a position to the axis, or near it. Returns false if the result there is p.cval.
bool apply_mode(inout Position at, int axis) {
    index_t size = p.sizes[axis], last = size - 1;
    bool is_whole = at.fraction == real_t(0), is_negative = at.whole < 0;
    if (!is_negative && at.whole < last + index_t(is_whole)) return true;
    if (p.mode == CONSTANT) return false;
    if (!mode_is_periodic()) {
        // Further out all taps are alike. The limits keep their indices from overflowing.
        at.whole = clamp(at.whole, -p.pad - ORDER - 2, size + p.pad + ORDER);
    } else if (size == 1) {
        at = Position(0, real_t(0));
    } else {
        index_t period = p.periods[axis].value;
        at.whole = wrapped(at.whole, p.periods[axis]);
        // These choose as SciPy does where two images of the axis meet, and between two samples.
        if (p.mode == WRAP) {
            if (at.whole >= last) at.whole -= last;
            if (at.whole == 0 && is_whole && is_negative) at.whole = last;
        } else if (p.mode == MIRROR) {
            if (at.whole >= size - index_t(is_negative)) at = mirrored(at, period);
        } else if (at.whole >= size) {
            at = mirrored(at, period - 1);
        }
    }
    return true;
}
