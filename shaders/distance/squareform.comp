// Copies a condensed matrix to a square one of side p.side if TO_SQUARE, or else the reverse.
// There is a thread for each of the p.count results.
#include "distance/condensed.glsl"

void run(index_t group) {
    index_t number = group * THREADS + THREAD, n = p.side.value, i, j;
    if (number >= p.count) return;
#if TO_SQUARE
    i = divmod(number, p.side, j);
    x_t value = x_t(0);
    if (i != j) value = load_x(condensed_index(min(i, j), max(i, j), n));
    store_result(number, value);
#else
    pair_above_diagonal(number, p.side, i, j);
    store_result(condensed_index(i, j, n), load_x(i * n + j));
#endif
}
