// A union-find forest over the segments of a packed image (rows.glsl). A segment is a horizontal
// run of set pixels within one word if p.joined is all ones, and a single pixel if it is zero.
//
// Each word has 2^p.slot_bits nodes, for its segments in order. Node 0 belongs to no word. A parent
// is always less than its child, so every walk ends, and a root is its component's first segment
// whatever the order of the threads.

uint segment_starts(uint bits) { return bits & ~(bits << 1 & p.joined); }

index_t first_node(index_t word) { return word + 1 << p.slot_bits; }

// The node of a pixel that is set in the word `bits`.
index_t node_of(index_t word, uint bits, int bit) {
    return first_node(word) + bitCount(segment_starts(bits) << 31 - bit) - 1;
}

// Also points each node on the way at its grandparent. Other threads do so at the same time, and
// a cached parent may be out of date. That is harmless, since a former parent is in the same tree.
index_t find_root(index_t node) {
    index_t parent = index_t(load_parents(node));
    while (parent < node) {
        index_t grandparent = index_t(load_parents(parent));
        if (grandparent < parent) store_parents(node, uint(grandparent));
        node = parent;
        parent = grandparent;
    }
    return node;
}
