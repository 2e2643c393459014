// Root-mean-square normalisation of rows that fit in registers.
#include "nn/row.glsl"

// With registers to spare the weights are read beside x, which saves a second wait for memory.
#define EARLY_WEIGHTS (ITEMS <= 2)

void run(index_t group) {
    x_t weights[ITEMS][4], scale[4];
#if WEIGHT && EARLY_WEIGHTS
    EACH_ITEM LOAD(weight, 0, item, weights[item]);
#endif
    bool wanted = read_row(group);
    EACH_LANE scale[lane] = x_t(0);
    EACH_ITEM EACH_LANE if (in_row(item, lane)) scale[lane] += x[item][lane] * x[item][lane];
    sum_rows(scale, 0);
    if (!wanted) return;

    EACH_LANE scale[lane] = x_t(1) / sqrt(scale[lane] / x_t(p.columns) + p.eps);
    EACH_ITEM {
        if (!in_row(item, 0)) continue;
        x_t y[4];
        EACH_LANE y[lane] = x[item][lane] * scale[lane];
#if WEIGHT && !EARLY_WEIGHTS
        LOAD(weight, 0, item, weights[item]);
#endif
#if WEIGHT
        EACH_LANE y[lane] *= weights[item][lane];
#endif
        write_item(item, y);
    }
}
