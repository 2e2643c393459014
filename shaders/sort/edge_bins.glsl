// Finds the histogram bin of a float, among p.size bins. x and `edges` hold raw bits. Bins usually
// have equal widths, so a multiplication guesses the bin. Exact comparisons of keys then confirm
// the guess, or a binary search corrects it.
//
// Shared memory has room for SHARED_EDGES edges. If that is 0, they are read from `edges`.
#include "sort/key.glsl"

#if KEY_BYTES == 8
#define Real double
#define REAL_OF packDouble2x32
#elif KEY_BYTES == 4
#define Real float
#define REAL_OF uintBitsToFloat
#else
#define Real float
#define REAL_OF(bits) unpackHalf2x16(bits).x
#endif

#if SHARED_EDGES
shared Key edge_keys[SHARED_EDGES];
Key edge_key(int edge) { return edge_keys[edge]; }
#else
Key edge_key(int edge) { return key_of(load_edges(edge)); }
#endif

Real first_edge;
float bins_per_unit;

// Every thread must call it, and then a barrier.
void prepare_bins() {
    first_edge = REAL_OF(load_edges(0));
    bins_per_unit = float(p.size) / float(REAL_OF(load_edges(p.size)) - first_edge);
#if SHARED_EDGES
    for (int edge = THREAD; edge <= p.size; edge += THREADS) {
        edge_keys[edge] = key_of(load_edges(edge));
    }
#endif
}

// The bin, or -1 for none. The last bin includes both of its edges.
index_t bin_of(x_t bits) {
    Key key = key_of(bits);
    int bins = int(p.size);
    int guess = clamp(int(float(REAL_OF(bits) - first_edge) * bins_per_unit), 0, bins - 1);
    Key left = edge_key(guess), right = edge_key(guess + 1);
    bool reaches_left = precedes(left, key, true), reaches_right = precedes(right, key, true);
    if (reaches_left && !reaches_right) return guess;
    if (is_nan_key(key) || precedes(edge_key(bins), key, false)) return -1;

    // Count the left edges that the value reaches.
    int low = reaches_left ? guess + 1 : 0, high = reaches_left ? bins : guess;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (precedes(edge_key(middle), key, true)) low = middle + 1;
        else high = middle;
    }
    return low - 1;
}
