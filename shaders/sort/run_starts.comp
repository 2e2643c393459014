// Marks each element of the sorted x that starts a run of equal values. A NaN is a run by itself.
#include "sort/key.glsl"

void run(index_t group) {
    index_t i = group * THREADS + THREAD;
    if (i >= p.size) return;
    Key key = key_of(load_x(i));
    store_starts(i, i == 0 || is_unordered(key) || key != key_of(load_x(i - 1)));
}
