// A whole radix select, by one workgroup for each row of p.columns elements.
#include "sort/select.glsl"

shared Key shared_prefixes[RANKS];

void run(index_t row) {
    bool owns_rank = THREAD < RANKS;
    uint rank = owns_rank ? load_ranks(row * p.ranks_stride + THREAD) : 0u;
    Key prefix = Key(0u);
    [[dont_unroll]] for (int pass = 1; pass <= KEY_BYTES; ++pass) {
        start_pass(KEY_BYTES - pass);
        if (owns_rank) shared_prefixes[THREAD] = prefix;
        barrier();
        EACH(k, RANKS) prefixes[k] = shared_prefixes[k];
        count_candidates(row * p.columns, int(p.columns));
        if (owns_rank) pick_digit(prefix, rank);
    }
    if (owns_rank) store_selected(row * RANKS + THREAD, value_of(prefix));
}
