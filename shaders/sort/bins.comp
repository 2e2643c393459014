// Stores the histogram bin of each of p.count values, counted from 1, or 0 if it is in none.
#include "sort/edge_bins.glsl"

void run(index_t group) {
    index_t i = group * THREADS + THREAD;
    if (i >= p.count) return;
    prepare_bins();
    store_number(i, number_t(bin_of(load_x(i)) + 1));
}
