// Distances between the rows of x and of y, read straight from memory. With CONDENSED, only those
// above the diagonal.
//
// 2^p.lane_bits threads share a pair's features. Very many features are divided into p.splits
// ranges: the stage PARTIAL then stores their states, and the stage MERGE combines those.
#include "distance/condensed.glsl"
#include "distance/metrics.glsl"

shared State states[THREADS];

void run(index_t group) {
    int lanes = 1 << int(p.lane_bits), lane = THREAD & (lanes - 1);
    index_t item = group * (THREADS >> p.lane_bits) + (THREAD >> p.lane_bits);
    index_t split, pair = divmod(item, p.splits, split), i, j;
    bool is_valid = pair < p.pairs;
#if CONDENSED
    pair_above_diagonal(pair, p.columns, i, j);
#else
    i = divmod(pair, p.columns, j);
#endif

    State s = State(0);
    if (is_valid) {
#if MERGE
        [[dont_unroll]] for (index_t k = lane; k < p.span; k += lanes) {
            index_t at = STATE_SIZE * (pair * p.span + k);
            State part;
            [[unroll]] for (int c = 0; c < STATE_SIZE; ++c) part[c] = load_partial(at + c);
            s = combine(s, part);
        }
#else
        s = sum_features(i, j, split * p.span + lane, min((split + 1) * p.span, p.features), lanes);
#endif
    }
    [[dont_unroll]] for (int gap = lanes >> 1; gap > 0; gap >>= 1) {
        if (lane < 2 * gap && lane >= gap) states[THREAD] = s;
        barrier();
        if (lane < gap) s = combine(s, states[THREAD + gap]);
    }
    if (!is_valid || lane != 0) return;
#if PARTIAL
    [[unroll]] for (int c = 0; c < STATE_SIZE; ++c) store_result(STATE_SIZE * item + c, s[c]);
#else
    store_result(CONDENSED != 0 ? condensed_index(i, j, p.columns.value) : pair, finish(s));
#endif
}
