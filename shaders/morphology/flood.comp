// Keeps the segments that unite.comp has joined to node 0. A thread makes one word.
#include "morphology/rows.glsl"
#include "morphology/forest.glsl"

void run(index_t group) {
    index_t word = group * THREADS + THREAD, column, row = divmod(word, p.words, column);
    if (word >= p.total) return;
    uint bits = load_word(row, column, 0u), reached = 0u;
    index_t node = first_node(word);
    for (uint starts = segment_starts(bits); starts != 0u; starts &= starts - 1u) {
        uint start = 1u << findLSB(starts);
        // Adding its first bit carries through a run of ones, and clears it.
        if (find_root(node++) == 0) reached |= start | bits & ~(bits + start) & p.joined;
    }
    store_result(word, reached);
}
