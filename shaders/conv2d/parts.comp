// Adds up and finishes a convolution whose terms were summed in parts. `parts` is (parts, quads of
// outputs, pixels, 4), and a thread takes one quad.
#include "conv2d/finish.glsl"

// Loads that are asked for together.
const int BATCH = 4;

void run(index_t group) {
    index_t own = group * THREADS + THREAD, number, quad = divmod(own, p.pixels, number);
    if (4 * quad >= p.outputs) return;
    Sum sums[4] = {Sum(0), Sum(0), Sum(0), Sum(0)};
    for (index_t first = 0; first < p.count; first += BATCH) {
        EACH(i, BATCH) {
            Sum part[4] = load4_parts(min(first + i, p.count - 1) * p.part_size + 4 * own);
            EACH(k, 4) sums[k] += first + i < p.count ? part[k] : Sum(0);
        }
    }
    Pixel at = pixel_of(number);
    finish(at, quad, sums);
    store_quad(at, quad, sums);
}
