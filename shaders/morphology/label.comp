// Gives each set pixel the rank of its root among all roots, counted from 1. `roots` is from
// roots.comp, and `ends` is the cumulative sum of its counts.
#include "morphology/forest.glsl"
#include "morphology/quads.glsl"

int label_of(index_t node) {
    index_t root = find_root(node), word = (root >> p.slot_bits) - 1;
    return load_ends(word) - bitCount(load_roots(word) >> int(root - first_node(word))) + 1;
}

void run(index_t group) {
    index_t quad, row = divmod(group * THREADS + THREAD, p.quads, quad);
    if (row >= p.rows) return;
    index_t word = row * p.words + (quad >> 3), known = 0;
    uint bits = load_bits(word);
    int labels[4], label = 0;
    [[unroll]] for (int k = 0; k < 4; ++k) {
        int bit = 4 * int(quad & 7) + k;
        bool is_set = (bits >> bit & 1u) != 0u;
        index_t node = is_set ? node_of(word, bits, bit) : known;
        if (node != known) label = label_of(node);
        known = node;
        labels[k] = is_set ? label : 0;
    }
    store_quad(row, 4 * quad, labels);
}
