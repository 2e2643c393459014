// The state of a radix select. It finds the keys of RANKS order statistics in each row, a byte at a
// time from the highest. The bytes above p.byte are known: they are each rank's prefix, and the
// elements that share it are the rank's candidates.
#include "core/each.glsl"
#include "sort/key.glsl"

Key prefix_mask;
Key prefixes[RANKS];

// In the first pass the mask is 0, so `prefixes` needs no initial values.
void load_row_prefixes(index_t row) {
    uvec4 mask;
    EACH(word, 4) {
        int unknown_bits = max(8 * int(p.byte) + 8 - 32 * word, 0);
        mask[word] = unknown_bits < 32 ? ALL_ONES << unknown_bits : 0u;
    }
    prefix_mask = Key(mask);
    EACH(k, RANKS) prefixes[k] = load_prefixes(row * RANKS + k) & prefix_mask;
}

// Which histogram counts this key, or -1. Ranks with the same prefix share one.
int histogram_of(Key key) {
    int histogram = -1;
    EACH(k, RANKS) histogram = (key & prefix_mask) == prefixes[k] ? k : histogram;
    return histogram;
}
