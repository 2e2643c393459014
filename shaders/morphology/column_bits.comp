// Packs each column of x, a (p.size, p.inner) matrix, into p.words words with a bit for each zero.
// `reach` is (2, p.words, p.inner). Its first half has 1 + the row of each word's last zero. Its
// second half has the same for the column upside down. A word without zeros gets 0.

void run(index_t group) {
    index_t at = group * THREADS + THREAD, column, word = divmod(at, p.inner, column);
    if (word >= p.words) return;
    uint zeros = 0u;
    [[unroll]] for (int bit = 0; bit < 32; ++bit) {
        index_t row = 32 * word + bit;
        bool is_set = load_x(min(row, p.size - 1) * p.inner.value + column);
        zeros |= uint(!is_set && row < p.size) << bit;
    }
    store_zeros(at, zeros);
    store_reach(at, zeros == 0u ? 0 : int(32 * word) + findMSB(zeros) + 1);
    store_reach((2 * p.words - 1 - word) * p.inner.value + column,
                zeros == 0u ? 0 : int(p.size - 32 * word) - findLSB(zeros));
}
