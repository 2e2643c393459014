// The boundary modes, which continue an axis past its ends. p.mode is one of them, since only the
// few threads near an end would gain from a shader for each.

// In the order of `MODES` in kernels/interpolation/boundaries.py.
#define CONSTANT 0
#define GRID_CONSTANT 1
#define NEAREST 2
#define MIRROR 3
#define REFLECT 4
#define WRAP 5
#define GRID_WRAP 6

// i modulo the period, for i of either sign.
index_t wrapped(index_t i, Divisor period) {
    index_t rest;
    divmod(i < 0 ? -1 - i : i, period, rest);
    return i < 0 ? period.value - 1 - rest : rest;
}

// The element that stands at i, when an axis of `size` elements repeats with this period.
index_t periodic_index(index_t i, index_t size, Divisor period, bool repeats_ends) {
    i = wrapped(i, period);
    return i < size ? i : period.value - index_t(repeats_ends) - i;
}
