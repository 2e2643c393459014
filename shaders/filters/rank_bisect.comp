// A rank filter for windows that do not fit in registers. A thread bisects the range of keys, and
// counts the taps on one side. Each new bound moves on to the nearest tap, so about log2(p.taps)
// passes are enough, and KEY_BITS at worst.
#include "filters/rank_taps.glsl"

void run(index_t group) {
    index_t at = group * THREADS + THREAD;
    if (at >= p.count) return;
    index_t corner = corner_of(at);
    Key low = Key(0), high = MAX_KEY;
    [[dont_unroll]] for (int pass = 0; pass < KEY_BITS && low != high; ++pass) {
        Key middle = midpoint(low, high), below = low, above = high;
        index_t count = 0;
        for (index_t k = 0; k < p.taps; ++k) {
            Key key = tap(corner, k);
            bool is_above = is_below(middle, key);
            above = is_above ? lesser(above, key) : above;
            below = is_above ? below : greater(below, key);
            count += index_t(!is_above);
        }
        // `below` has the rank count - 1, and `above` has the rank count.
        if (count > p.rank) {
            high = below;
            if (count == p.rank + 1) low = below;
        } else {
            low = above;
            if (count == p.rank) high = above;
        }
    }
    store_result(at, bits_of(low));
}
