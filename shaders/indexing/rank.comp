// Ranks the true elements of a mask within each tile, and counts them. Each thread packs sixteen
// elements into one word. The low half has a bit for each element, and the high half is the number
// of true elements earlier in the tile.
#include "core/nonzero_bytes.glsl"

shared uint sums[2][THREADS];

void run(index_t group) {
    index_t word = group * THREADS + THREAD, elements_left = p.count - 16 * word;
    uint bits = 0u;
    if (elements_left > 0) {
        bits = nonzero_bytes(load_words_mask(16 * word));
        bits &= (1u << int(min(elements_left, 16))) - 1u;
    }
    // A Hillis-Steele scan. The two halves of `sums` alternate, so each step needs one barrier.
    uint own_count = bitCount(bits), sum = own_count;
    [[unroll]] for (int step = 0; 1 << step < THREADS; ++step) {
        sums[step & 1][THREAD] = sum;
        barrier();
        if (THREAD >= 1 << step) sum += sums[step & 1][THREAD - (1 << step)];
    }
    store_ranks(word, (sum - own_count) << 16 | bits);
    if (THREAD == THREADS - 1) store_counts(group, counts_t(sum));
}
