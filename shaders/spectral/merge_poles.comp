// The first stage of a merge: the poles and weights of the block's secular equation.
#include "spectral/merge.glsl"

void run(index_t group) {
    if (!take_slot(group)) return;
    bool joined = size > joint + 1;
    real_t below = joined ? load_beside(base - matrix + joint) : real_t(0);
    real_t above = SINGULAR != 0 && joined ? load_diagonal(base + joint) : abs(below);
    real_t largest = max(abs(above), abs(below));
    EACH_SLOT(k) largest = max(largest, abs(load_values(base + k)));
    OVER_LANES(largest, max(largest, other))
    if (LANE > 0) return;

    uint scale = size_of(largest);
    real_t pole = roundEven(balanced(load_values(base + slot), scale) * POWER_OF_TWO(SIGNIFICAND));
    // z is the last row of the first half's vectors and the first row of the second half's.
    bool upper = slot <= joint;
    index_t row = base + min(upper ? joint : joint + 1, size - 1);
    real_t z = load_right(row * p.side.value + (upper ? slot : slot - joint - 1));
    real_t coupling = balanced(upper ? above : below, scale);
#if SINGULAR
    z *= coupling;
    SET_FIELD(UNRAISED, z);
    // The joining row needs a root, so its weight is raised rather than dropped.
    if (abs(z) <= ROUNDOFF) z = joined && slot == joint ? copy_sign(ROUNDOFF, z) : real_t(0);
#else
    if (abs(z * coupling) <= ROUNDOFF) z = real_t(0);
    z *= copy_sign(moderate_root(abs(coupling)), coupling);
#endif
    SET_FIELD(POLE, pole * ROUNDOFF);
    SET_FIELD(WEIGHT, z);
    SET_FIELD(LARGEST, largest);
}
