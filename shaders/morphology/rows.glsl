// A binary image with 32 pixels to a word, the first in the lowest bit. Each row starts a new word,
// and the bits past its end may hold anything. A row has p.width pixels in p.words words, and the
// operand `bits` has p.total words.

uint pixels_in_row(index_t column) {
    index_t left = p.width - 32 * column;
    return left >= 32 ? ~0u : (1u << int(left)) - 1u;
}

// Pixels outside the image come from `outside`. Row -1 is outside.
uint load_word(index_t row, index_t column, uint outside) {
    if (row < 0 || column < 0 || column >= p.words.value) return outside;
    uint inside = pixels_in_row(column);
    return load_bits(row * p.words.value + column) & inside | outside & ~inside;
}

// The low word of (high, low) >> shift, for a shift from 0 to 31.
uint funnel_shift(uint low, uint high, int shift) {
    return low >> shift | high << 1 << 31 - shift;
}

// The 32 pixels from x on.
uint load_pixels(index_t row, index_t x, uint outside) {
    uint low = load_word(row, x >> 5, outside), high = load_word(row, (x >> 5) + 1, outside);
    return funnel_shift(low, high, int(x & 31));
}
