// What the passes of the distance transform share. A cost is a squared distance, of type COST.
// p.far is the cost where no background pixel is known yet, and p.weight that of a unit step.
// A feature is the flat index of the nearest background pixel.
#include "math/sqrt.glsl" REAL

COST step_cost(index_t steps) {
#if INTEGER_COSTS
    return uint(steps * steps);
#else
    return COST(steps) * COST(steps) * p.weight;
#endif
}

// The last pass stores distances, and the others costs.
void store_cost(index_t at, COST cost) {
#ifdef distances_t
    store_distances(at, op_sqrt(REAL(cost)) * p.scale);
#elif defined(new_costs_t)
    store_new_costs(at, min(cost, p.far));
#endif
}
