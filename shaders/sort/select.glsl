// A radix select finds the keys of RANKS order statistics of a row, a byte at a time from the
// highest. The bytes found so far are each rank's prefix, and the elements that share it are the
// rank's candidates. A pass counts the candidates' next digits, and picks one for each rank.
#include "core/each.glsl"
#include "sort/key.glsl"

shared uint histograms[RANKS][DIGITS + 1];  // padded, so that ranks use different banks
#define EACH_DIGIT for (int digit = THREAD; digit < DIGITS; digit += THREADS)

// The current pass.
int byte;
Key prefix_mask;
Key prefixes[RANKS];

// The caller then sets `prefixes`, masked. The first mask is 0, so any initial values will do.
void start_pass(int new_byte) {
    uvec4 mask;
    EACH(word, 4) {
        int unknown_bits = max(8 * new_byte + 8 - 32 * word, 0);
        mask[word] = unknown_bits < 32 ? ALL_ONES << unknown_bits : 0u;
    }
    byte = new_byte;
    prefix_mask = Key(mask);
}

// Which histogram counts this key, or -1. Ranks with the same prefix share one.
int histogram_of(Key key) {
    int histogram = -1;
    EACH(k, RANKS) histogram = (key & prefix_mask) == prefixes[k] ? k : histogram;
    return histogram;
}

#ifdef BATCH
// Fills `histograms` from `count` elements of x. A thread has BATCH loads of four in flight.
void count_candidates(index_t first, int count) {
    EACH_DIGIT EACH(k, RANKS) histograms[k][digit] = 0u;
    barrier();
    // Loads start at a multiple of four elements, which may lie before `first`.
    int start = int(first & 3), end = start + count, last_load = (end - 1) & ~3;
    [[dont_unroll]] for (int batch = 4 * THREAD; batch < end; batch += 4 * THREADS * BATCH) {
        x_t bits[BATCH][4];
        EACH(b, BATCH) bits[b] = load4_x(first - start + min(batch + 4 * THREADS * b, last_load));
        EACH(b, BATCH) EACH(c, 4) {
            Key key = key_of(bits[b][c]);
            int histogram = histogram_of(key), i = batch + 4 * THREADS * b + c;
            if (histogram >= 0 && uint(i - start) < uint(count)) {
                atomicAdd(histograms[histogram][byte_of(key, byte)], 1u);
            }
        }
    }
    barrier();
}
#endif

// Appends to `prefix` the digit under which `rank` falls, and leaves the rank within that digit.
void pick_digit(inout Key prefix, inout uint rank) {
    int histogram = histogram_of(prefix);
    // Find the block of 16 digits, and then the digit in it.
    int digit = 0;
    [[dont_unroll]] for (; digit < DIGITS - 16; digit += 16) {
        uint sum = 0u;
        EACH(d, 16) sum += histograms[histogram][digit + d];
        if (sum > rank) break;
        rank -= sum;
    }
    for (int d = 0; d < 15 && histograms[histogram][digit] <= rank; ++d, ++digit) {
        rank -= histograms[histogram][digit];
    }
    uvec4 is_word = uvec4(equal(ivec4(byte >> 2), ivec4(0, 1, 2, 3)));
    prefix |= Key(is_word * uint(digit) << 8 * (byte & 3));
}
