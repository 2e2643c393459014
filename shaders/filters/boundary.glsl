// Extends an image past its edges, to any distance. p.mode is a `Mode` of geometry.py. Axis a has
// p.shape[a] elements, and in the periodic modes its extension repeats every p.periods[a].

#define CONSTANT 0
#define NEAREST 1
#define REFLECT 3

// The index of the element that appears at position i of an axis, or -1 for the constant.
index_t source_index(index_t i, int axis) {
    index_t size = p.shape[axis].value, period = p.periods[axis].value, phase;
    if (p.mode <= NEAREST) {
        index_t nearest = clamp(i, 0, size - 1);
        return p.mode == CONSTANT && nearest != i ? -1 : nearest;
    }
    divmod(i < 0 ? ~i : i, p.periods[axis], phase);
    if (i < 0) phase = period - 1 - phase;
    return phase < size ? phase : period - phase - index_t(p.mode == REFLECT);
}
