// The first pass of the distance transform: the nearest zero in each pixel's column. A thread takes
// one word of column_bits.comp. `reach` is now the running maximum over the words.
#include "morphology/distance.glsl"

void run(index_t group) {
    index_t at = group * THREADS + THREAD, column, word = divmod(at, p.inner, column);
    if (word >= p.words) return;
    index_t inner = p.inner.value, mirrored = (2 * p.words - 1 - word) * inner + column;
    uint zeros = load_zeros(at);
    // The nearest zeros in other words, which are at -1 and p.size if there are none.
    index_t above = (word > 0 ? load_reach(at - inner) : 0) - 1;
    index_t later = p.size - (word < p.words - 1 ? load_reach(mirrored - inner) : 0);
    // Like SciPy, give an image without zeros one just above its first pixel.
    index_t top = column == 0 && load_any_zero(0) == 0 ? -1 : 0;

    for (index_t row = 32 * word; row < min(32 * word + 32, p.size); ++row, zeros >>= 1) {
        index_t below = zeros != 0u ? row + findLSB(zeros) : later;
        if (below == row) above = row;
        bool has_above = above >= top, has_below = below < p.size;
        index_t nearest = has_above && (!has_below || row - above <= below - row) ? above : below;
        store_cost(row * inner + column, has_above || has_below ? step_cost(row - nearest) : p.far);
#ifdef new_features_t
        store_new_features(row * inner + column, int(nearest * inner + column));
#endif
    }
}
