// For each word, sets a bit for each of its nodes that is a root, and counts them.
#include "morphology/forest.glsl"

void run(index_t group) {
    index_t word = group * THREADS + THREAD;
    if (word >= p.total) return;
    int segments = bitCount(segment_starts(load_bits(word)));
    uint roots = 0u;
    for (int slot = 0; slot < segments; ++slot) {
        index_t node = first_node(word) + slot;
        roots |= uint(load_parents(node) == uint(node)) << slot;
    }
    store_roots(word, roots);
    store_counts(word, bitCount(roots));
}
