// Joins the parts of split attention. A workgroup makes COLUMNS results of one row, and its threads
// share out the parts, so that all their loads are in flight at once.
#include "attention/softmax.glsl"

#define WAYS (THREADS / COLUMNS)
#define AT_ONCE 4

struct Partial { real peak, total, sum; };

shared Partial ways[WAYS][COLUMNS];

Partial joined(Partial a, Partial b) {
    real peak = max(a.peak, b.peak), of_a = power_below(a.peak, peak), of_b = power_below(b.peak, peak);
    return Partial(peak, of_a * a.total + of_b * b.total, of_a * a.sum + of_b * b.sum);
}

void run(index_t group) {
    const Partial NOTHING = Partial(NO_PEAK, real(0), real(0));
    int way = THREAD / COLUMNS, lane = THREAD % COLUMNS;
    index_t slab, row = divmod(group, p.slabs, slab), column = slab * COLUMNS + lane;
    Partial own = NOTHING;
    for (index_t first = way; first < p.parts; first += AT_ONCE * WAYS) {
        Partial some[AT_ONCE];
        EACH(k, AT_ONCE) {
            index_t line = row * p.parts + min(first + k * WAYS, p.parts - 1);
            real sum = load_sums(line * p.value_depth + min(column, p.value_depth - 1));
            some[k] = Partial(load_weights(2 * line), load_weights(2 * line + 1), sum);
        }
        EACH(k, AT_ONCE) own = joined(own, first + k * WAYS < p.parts ? some[k] : NOTHING);
    }
    ways[way][lane] = own;
    barrier();
    if (way > 0 || column >= p.value_depth) return;
    EACH(k, WAYS - 1) own = joined(own, ways[k + 1][lane]);
    store_result(row * p.value_depth + column, average(own.sum, own.total));
}
