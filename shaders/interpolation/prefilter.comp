// Turns the samples along one axis into the coefficients of the B-spline through them.
//
// The filter's impulse response is the sum of GAINS[n] * POLES[n]^|k| over its POLE_COUNT poles, so
// it is one recursion forward and one backward for each. A thread computes ITEMS results of a line.
// It starts each recursion HALO samples away, from where all that it misses decays below rounding.
//
// x has the shape (outer, p.size, p.inner). The result's lines have p.pad more elements at each
// end, where x is taken to be p.cval or its nearest sample. IS_LAST_AXIS says that p.inner is 1.
// It computes in result_t, whose real type is real_t.
#include "core/each.glsl"
#include "interpolation/boundary.glsl"

const real_t poles[] = {POLES}, gains[] = {GAINS};

#define STRIDE (IS_LAST_AXIS != 0 ? index_t(1) : p.inner.value)
#define LENGTH (p.size + 2 * p.pad)

// Four samples from position i on, of the padded line that starts at `line` in x.
result_t[4] four_samples(index_t line, index_t i) {
    result_t samples[4];
    if (i >= p.pad && i + 4 <= p.pad + p.size) {
#if IS_LAST_AXIS
        x_t loaded[4] = load4_x(line + i - p.pad);
        EACH(k, 4) samples[k] = result_t(loaded[k]);
#else
        EACH(k, 4) samples[k] = result_t(load_x(line + (i + k - p.pad) * STRIDE));
#endif
        return samples;
    }
    bool repeats_ends = p.mode == REFLECT || p.mode == NEAREST;
    EACH(k, 4) {
        index_t at = periodic_index(i + k, LENGTH, p.period, repeats_ends) - p.pad;
        index_t nearest = clamp(at, 0, p.size - 1);
        samples[k] = result_t(load_x(line + nearest * STRIDE));
        if (p.mode == GRID_CONSTANT && at != nearest) samples[k] = p.cval;
    }
    return samples;
}

void store_four(index_t line, index_t i, result_t values[4]) {
#if IS_LAST_AXIS
    if (i >= 0 && i + 4 <= LENGTH) {
        store4_result(line + i, values);
        return;
    }
#endif
    EACH(k, 4) if (i + k >= 0 && i + k < LENGTH) store_result(line + (i + k) * STRIDE, values[k]);
}

void run(index_t group) {
    index_t column, chunk;
    index_t outer = divmod(divmod(group * THREADS + THREAD, p.inner, column), p.chunks, chunk);
    if (outer >= p.outer) return;
    index_t line = outer * p.size * STRIDE + column, first = chunk * ITEMS;
    // Start at an aligned address. That holds for the result too, as p.pad is a multiple of 4.
    if (IS_LAST_AXIS != 0) first -= line & 3;

    result_t samples[ITEMS], sums[ITEMS], forward[POLE_COUNT], backward[POLE_COUNT];
    EACH(quad, ITEMS / 4) {
        result_t loaded[4] = four_samples(line, first + 4 * quad);
        EACH(k, 4) samples[4 * quad + k] = loaded[k];
    }
    EACH(n, POLE_COUNT) forward[n] = backward[n] = result_t(0);
    [[dont_unroll]] for (int distance = HALO; distance > 0; distance -= 4) {
        result_t before[4] = four_samples(line, first - distance);
        result_t after[4] = four_samples(line, first + ITEMS + distance - 4);
        EACH(k, 4) EACH(n, POLE_COUNT) {
            forward[n] = poles[n] * forward[n] + before[k];
            backward[n] = poles[n] * backward[n] + after[3 - k];
        }
    }

    EACH(k, ITEMS) sums[k] = result_t(0);
    EACH(n, POLE_COUNT) EACH(k, ITEMS) {
        forward[n] = poles[n] * forward[n] + samples[k];
        sums[k] += gains[n] * forward[n];
        // The backward sums leave out the sample itself, which the forward ones have counted.
        sums[ITEMS - 1 - k] += (gains[n] * poles[n]) * backward[n];
        backward[n] = poles[n] * backward[n] + samples[ITEMS - 1 - k];
    }
    EACH(quad, ITEMS / 4) {
        result_t values[4];
        EACH(k, 4) values[k] = sums[4 * quad + k];
        store_four(outer * LENGTH * STRIDE + column, first + 4 * quad, values);
    }
}
