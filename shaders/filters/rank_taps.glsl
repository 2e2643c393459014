// The taps of a rank filter. `keys` is the extended image, and tap k of a window is offsets[k]
// elements after the window's corner.
#include "filters/keys.glsl"

// The corner of the window of result `at`.
index_t corner_of(index_t at) {
    index_t corner = 0, position;
    [[unroll]] for (int axis = AXES - 1; axis > 0; --axis) {
        at = divmod(at, p.shape[axis], position);
        corner += position * p.strides[axis];
    }
    return corner + at * p.strides[0];
}

Key tap(index_t corner, index_t k) { return load_keys(corner + index_t(load_offsets(k))); }
