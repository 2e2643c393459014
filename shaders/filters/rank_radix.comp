// A rank filter for large windows, with a workgroup for each result. It finds the key a byte at a
// time, from a histogram of the taps that agree with the bytes found so far (radix selection).
#include "filters/rank_taps.glsl"

shared uint counts[256];
shared uint block_counts[16];  // the sums of 16 counts each
shared uint rank, found_byte;  // `rank` is among the taps that still agree

// Finds the bin that holds `rank`, and subtracts the taps of the earlier bins from it.
void find_bin() {
    uint remaining = rank, block = 0u;
    for (; block < 15u && remaining >= block_counts[block]; ++block) {
        remaining -= block_counts[block];
    }
    uint bin = 16u * block;
    for (; bin < 255u && remaining >= counts[bin]; ++bin) remaining -= counts[bin];
    rank = remaining;
    found_byte = bin;
}

void run(index_t group) {
    index_t at = p.step + group;
    if (at >= p.count) return;
    index_t corner = corner_of(at);
    if (THREAD == 0) rank = uint(p.rank);
    Key found = Key(0), mask = Key(0);
    [[dont_unroll]] for (int shift = KEY_BITS - 8; shift >= 0; shift -= 8) {
        for (int bin = THREAD; bin < 256; bin += THREADS) counts[bin] = 0u;
        barrier();
        for (index_t k = THREAD; k < p.taps; k += THREADS) {
            Key key = tap(corner, k);
            if ((key & mask) == found) atomicAdd(counts[byte_of(key, shift)], 1u);
        }
        barrier();
        if (THREAD < 16) {
            uint total = 0u;
            // Each thread starts at another bin, and so in another bank of shared memory.
            [[unroll]] for (int j = 0; j < 16; ++j) total += counts[16 * THREAD + (j ^ THREAD)];
            block_counts[THREAD] = total;
        }
        barrier();
        if (THREAD == 0) find_bin();
        barrier();
        found |= at_shift(found_byte, shift);
        mask |= at_shift(255u, shift);
    }
    if (THREAD == 0) store_result(at, bits_of(found));
}
