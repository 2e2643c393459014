// Sets each pixel to the OR of those under the structuring element. A thread makes one word.
// If p.invert is all ones, the input and the result are complemented, which gives an erosion.
// p.border has the pixels outside the image. Where `mask` is clear, pixels keep their values.
#include "morphology/runs.glsl"

void run(index_t group) {
    index_t word = group * THREADS + THREAD, column, row = divmod(word, p.words, column);
    if (word >= p.total) return;
    uint found = 0u;
    for (index_t number = 0; number < p.run_count; ++number) {
        Run each = load_run(number, row);
        index_t x = 32 * column + each.offset;
        uint low = load_pixels(each.row, x, p.border) ^ p.invert;
        uint high = load_pixels(each.row, x + 32, p.border) ^ p.invert;
        // Each step doubles the number of pixels that a bit covers, up to the run's length.
        [[unroll]] for (int covered = 1; covered < 32; covered *= 2) {
            int shift = clamp(each.pixels - covered, 0, covered);
            low |= funnel_shift(low, high, shift);
            high |= high >> shift;
        }
        found |= low;
    }
    uint changes = p.masked != 0 ? load_mask(word) : ~0u;
    uint result = (found ^ p.invert) & changes | load_bits(word) & ~changes;
    store_result(word, result & pixels_in_row(column));
}
