// Writes the keys of an image, extended by the reach of a window. A rank filter then finds each tap
// at a fixed offset, with no test for the edges. ENCODE_X gives the bits of a value.
#include "filters/boundary.glsl"
#include "filters/keys.glsl"

Key key_at(index_t at) {
    index_t source = 0, stride = 1, position;
    bool is_constant = false;
    [[unroll]] for (int axis = AXES - 1; axis >= 0; --axis) {
        at = divmod(at, p.extended[axis], position);
        index_t i = source_index(position - p.before[axis], axis);
        is_constant = is_constant || i < 0;
        source += max(i, 0) * stride;
        stride *= p.shape[axis].value;
    }
    x_t value = load_x(source);
    return key_of(ENCODE_X(is_constant ? x_t(p.cval) : value));
}

void run(index_t group) {
    index_t first = group * ITEMS * THREADS + THREAD;
    Key found[ITEMS];
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        found[j] = key_at(min(first + j * THREADS, p.count - 1));
    }
    [[unroll]] for (int j = 0; j < ITEMS; ++j) {
        if (first + j * THREADS < p.count) store_keys(first + j * THREADS, found[j]);
    }
}
