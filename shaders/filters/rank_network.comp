// A rank filter for small windows. A thread sorts its TAPS keys in registers with the generated
// sorting network, and keeps the one at RANK. The driver removes the steps that this does not need.
#include "filters/rank_taps.glsl"

Key sorted[TAPS];

#define ORDER(a, b) { Key low = lesser(sorted[a], sorted[b]); \
                      sorted[b] = greater(sorted[a], sorted[b]); sorted[a] = low; }

void run(index_t group) {
    index_t at = group * THREADS + THREAD;
    if (at >= p.count) return;
    index_t corner = corner_of(at);
    [[unroll]] for (int k = 0; k < TAPS; ++k) sorted[k] = tap(corner, k);
#expand "network"
    store_result(at, bits_of(sorted[RANK]));
}
