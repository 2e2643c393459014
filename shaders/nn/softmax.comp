// Softmax, or its LOGARITHM, of rows that fit in registers. `max` may lose a NaN, but the total
// keeps it.
#include "math/log.glsl" real
#include "nn/peaks.glsl"
#include "nn/row.glsl"

void run(index_t group) {
    bool wanted = read_row(group);
    real peak[4], total[4];
    EACH_LANE {
        peak[lane] = HIDDEN;
        total[lane] = real(0);
        EACH_ITEM {
            if (!in_row(item, lane)) x[item][lane] = HIDDEN;
            peak[lane] = max(peak[lane], x[item][lane]);
        }
    }
    max_rows(peak, 0);
    EACH_ITEM EACH_LANE {
        real power = power_below(x[item][lane], peak[lane]);
        total[lane] += power;
        x[item][lane] = LOGARITHM != 0 ? x[item][lane] - peak[lane] : power;
    }
    sum_rows(total, 1);
    if (!wanted) return;

    EACH_LANE total[lane] = LOGARITHM != 0 ? op_log(total[lane]) : real(1) / total[lane];
    EACH_ITEM {
        if (!in_row(item, 0)) continue;
        real y[4];
        EACH_LANE y[lane] = LOGARITHM != 0 ? x[item][lane] - total[lane] : x[item][lane] * total[lane];
        write_item(item, y);
    }
}
