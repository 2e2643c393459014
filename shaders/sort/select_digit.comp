// Step 2 of a radix select pass: finds the digit under which each rank of a row falls, and appends
// it to the rank's prefix. `remaining` is then the rank among the candidates that are left. It
// zeroes `counts` for the next pass. After the last pass, x has the elements.
#include "sort/prefixes.glsl"

shared uint histograms[RANKS][DIGITS + 1];  // padded, so that ranks use different banks

void run(index_t row) {
    index_t own = min(THREAD, RANKS - 1), at = row * RANKS + own;
    load_row_prefixes(row);
    Key prefix = load_prefixes(at) & prefix_mask;
    int histogram = histogram_of(prefix);
    bool is_first = p.byte == KEY_BYTES - 1;
    uint rank = is_first ? load_ranks(row * p.ranks_stride + own) : load_remaining(at);
    for (int digit = THREAD; digit < DIGITS; digit += THREADS) {
        index_t first = row * (RANKS * DIGITS) + digit;
        EACH(k, RANKS) histograms[k][digit] = load_counts(first + k * DIGITS);
        EACH(k, RANKS) store_counts(first + k * DIGITS, 0u);
    }
    groupMemoryBarrier();
    barrier();
    if (THREAD >= RANKS) return;

    uint digit = 0u, below = 0u, total = 0u;
    [[dont_unroll]] for (int first = 0; first < DIGITS; first += 16) EACH(d, 16) {
        total += histograms[histogram][first + d];
        digit += uint(total <= rank);
        below = total <= rank ? total : below;
    }
    int byte = int(p.byte);
    prefix |= Key(uvec4(equal(ivec4(byte >> 2), ivec4(0, 1, 2, 3))) * (digit << 8 * (byte & 3)));
    store_remaining(at, rank - below);
    store_prefixes(at, prefix);
    store_x(at, value_of(prefix));
}
