// A later pass of the distance transform, along the middle axis of (outer, p.size, p.inner).
// For a pixel i it finds the first j that minimises costs[j] + step_cost(i - j).
//
// That j never decreases as i grows. So each launch solves p.samples pixels of each line, p.spacing
// apart, and searches only between the answers of the two neighbouring samples in `coarse`. Those
// are RADIX times as far apart, and p.coarse_samples is 0 in the first launch.
#include "morphology/distance.glsl"

const int BATCH = 4;  // loads in flight for each thread

void run(index_t group) {
    index_t at = group * THREADS + THREAD, column, number, inner = p.inner.value;
    if (at >= p.total) return;
    index_t outer = divmod(divmod(at, p.inner, column), p.samples, number);
    index_t line = outer * p.size * inner + column, i = number * p.spacing;

    index_t left = number / RADIX, coarse_at = (outer * p.coarse_samples + left) * inner + column;
    index_t low = left < p.coarse_samples ? load_coarse(coarse_at) : 0;
    index_t high = left + 1 < p.coarse_samples ? load_coarse(coarse_at + inner) : p.size - 1;
    high = max(high, low);  // rounding may have put two nearly equal answers out of order

    // No j can win if the steps to it alone cost more than j = i. The margin covers rounding.
    float max_steps = sqrt(float(load_costs(line + i * inner))) * p.steps_per_unit * 1.0001;
    index_t radius = index_t(min(max_steps, float(p.size)));
    index_t first = clamp(i - radius, low, high), last = clamp(i + radius, low, high);

    index_t nearest = first;
    COST best = load_costs(line + first * inner) + step_cost(i - first);
    for (index_t start = first + 1; start <= last; start += BATCH) {
        [[unroll]] for (int k = 0; k < BATCH; ++k) {
            index_t j = min(start + k, last);
            COST cost = load_costs(line + j * inner) + step_cost(i - j);
            nearest = cost < best ? j : nearest;
            best = min(cost, best);
        }
    }

    store_cost(at, best);
#ifdef nearest_t
    store_nearest(at, int(nearest));
#endif
#ifdef new_features_t
    store_new_features(at, load_features(line + nearest * inner));
#endif
}
