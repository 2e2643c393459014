// Step 2 of a radix select pass: picks the next digit of each rank of a row, and zeroes `counts`
// for the next pass. `remaining` has each rank among its candidates. After the last pass, x has the
// elements.
#include "sort/select.glsl"

void run(index_t row) {
    index_t own = min(THREAD, RANKS - 1), at = row * RANKS + own;
    start_pass(int(p.byte));
    EACH(k, RANKS) prefixes[k] = load_prefixes(row * RANKS + k) & prefix_mask;
    Key prefix = load_prefixes(at) & prefix_mask;
    uint rank = byte == KEY_BYTES - 1 ? load_ranks(row * p.ranks_stride + own) : load_remaining(at);
    EACH_DIGIT {
        index_t first = row * (RANKS * DIGITS) + digit;
        EACH(k, RANKS) histograms[k][digit] = load_counts(first + k * DIGITS);
        EACH(k, RANKS) store_counts(first + k * DIGITS, 0u);
    }
    groupMemoryBarrier();
    barrier();
    if (THREAD >= RANKS) return;

    pick_digit(prefix, rank);
    store_remaining(at, rank);
    store_prefixes(at, prefix);
    store_x(at, value_of(prefix));
}
