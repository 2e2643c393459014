// Joins the trees of all segments that touch. A thread takes one word. `runs` has the half of a
// symmetric structuring element that comes before its centre, less the pixel just left of it.
// Segments that have a pixel in `seeds` are also joined to node 0.
#include "morphology/runs.glsl"
#include "morphology/forest.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Node { uint parent; };

void unite(index_t a, index_t b) {
    a = find_root(a);
    b = find_root(b);
    // Only a root may be linked. If another thread was first, go on from the parent that it set.
    while (a != b) {
        uint high = uint(max(a, b));
        b = min(a, b);
        uint parent = atomicCompSwap(Node(address_parents(index_t(high))).parent, high, uint(b));
        a = parent == high ? b : find_root(index_t(parent));
    }
}

index_t node_at(index_t row, index_t x) {
    index_t word = row * p.words.value + (x >> 5);
    return node_of(word, load_bits(word), int(x & 31));
}

void run(index_t group) {
    index_t word = group * THREADS + THREAD, column, row = divmod(word, p.words, column);
    if (word >= p.total) return;
    uint own = load_word(row, column, 0u);
    if (own == 0u) return;
    index_t x = 32 * column;
    uint left = load_pixels(row, x - 1, 0u), right = load_pixels(row, x + 1, 0u);
    if ((own & left & p.joined & 1u) != 0u) unite(first_node(word), node_at(row, x - 1));
#ifdef seeds_t
    for (uint seeds = segment_starts(load_seeds(word) & own); seeds != 0u; seeds &= seeds - 1u) {
        unite(0, node_of(word, own, findLSB(seeds)));
    }
#endif

    for (index_t number = 0; number < p.run_count; ++number) {
        Run each = load_run(number, row);
        if (each.row < 0) continue;
        index_t start = x + each.offset;
        uint previous = load_pixels(each.row, start - 1, 0u);
        for (int step = 0; step < each.pixels; ++step) {
            uint other = load_pixels(each.row, start + step, 0u);
            // Skip a contact if the same two runs of pixels also touch one pixel to the left, or
            // at the previous step.
            uint repeated = step == 0 ? left & previous : right | previous;
            uint contacts = own & other & ~(repeated & p.joined);
            for (; contacts != 0u; contacts &= contacts - 1u) {
                int bit = findLSB(contacts);
                unite(node_of(word, own, bit), node_at(each.row, start + step + bit));
            }
            previous = other;
        }
    }
}
