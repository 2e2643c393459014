// Joins the parts of split attention. A workgroup makes COLUMNS results of one row, and its threads
// share out the parts, so that all their loads are in flight at once.
#include "attention/softmax.glsl"

#define WAYS (THREADS / COLUMNS)

struct Partial { real peak, total, sum; };

shared Partial ways[WAYS][COLUMNS];

void join(inout Partial own, Partial some[WAYS]) {
    real peak = own.peak;
    EACH(k, WAYS) peak = max(peak, some[k].peak);
    real shrink = power_below(own.peak, peak);
    own = Partial(peak, own.total * shrink, own.sum * shrink);
    EACH(k, WAYS) {
        real share = power_below(some[k].peak, peak);
        own.total += share * some[k].total;
        own.sum += share * some[k].sum;
    }
}

void run(index_t group) {
    const Partial NOTHING = Partial(NO_PEAK, real(0), real(0));
    int way = THREAD / COLUMNS, lane = THREAD % COLUMNS;
    index_t slab, row = divmod(group, p.slabs, slab), column = slab * COLUMNS + lane;
    Partial own = NOTHING, some[WAYS];
    for (index_t first = way; first < p.parts; first += WAYS * WAYS) {
        EACH(k, WAYS) {
            index_t line = row * p.parts + min(first + k * WAYS, p.parts - 1);
            real sum = load_sums(line * p.value_depth + min(column, p.value_depth - 1));
            some[k] = Partial(load_weights(2 * line), load_weights(2 * line + 1), sum);
        }
        EACH(k, WAYS) if (first + k * WAYS >= p.parts) some[k] = NOTHING;
        join(own, some);
    }
    ways[way][lane] = own;
    barrier();
    if (way > 0 || column >= p.value_depth) return;
    EACH(k, WAYS) some[k] = ways[k][lane];
    own = NOTHING;
    join(own, some);
    store_result(row * p.value_depth + column, average(own.sum, own.total));
}
