// Packs rows of p.width booleans into the words of rows.glsl. A thread makes one word.
#include "core/nonzero_bytes.glsl"

// The bits of the 16 elements from `start` on, which are not read if they lie past `end`.
uint load_sixteen(index_t start, index_t end) {
    return start < end ? nonzero_bytes(load_words_x(start)) : 0u;
}

void run(index_t group) {
    index_t word = group * THREADS + THREAD, column, row = divmod(word, p.words, column);
    if (word >= p.total) return;
    int count = int(min(p.width - 32 * column, 32));
    index_t first = row * p.width + 32 * column, end = first + count;
    // A row may start anywhere, so its 32 elements lie in up to three aligned vectors.
    int shift = int(first & 15);
    first -= shift;
    uint low = load_sixteen(first, end) | load_sixteen(first + 16, end) << 16;
    uint bits = low >> shift | load_sixteen(first + 32, end) << 1 << 31 - shift;
    store_bits(word, bits & ~0u >> 32 - count);
}
