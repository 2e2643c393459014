// Layer normalisation of rows that fit in registers.
#include "nn/row.glsl"

void store_stats(int lane, x_t mean, x_t stdev) {
#if STATS
#if FOUR_ROWS
    index_t y, quad, plane = divmod(row, p.height, y), n = divmod(plane, p.quads, quad);
    index_t channel = 4 * quad + lane, at = (n * p.channels + channel) * p.height.value + y;
    if (channel >= p.channels) return;
#else
    index_t at = row;
    if (lane > 0) return;
#endif
    store_mean(at, mean);
    store_stdev(at, stdev);
#endif
}

void run(index_t group) {
    bool wanted = read_row(group);
    x_t mean[4], drift[4], squares[4], scale[4], count = x_t(p.columns);
    EACH_LANE mean[lane] = drift[lane] = squares[lane] = x_t(0);
    EACH_ITEM EACH_LANE if (in_row(item, lane)) mean[lane] += x[item][lane];
    sum_rows(mean, 0);

    // The deviations from the rounded mean give its error, and a variance that does not cancel.
    EACH_LANE {
        mean[lane] /= count;
        EACH_ITEM {
            precise x_t deviation = in_row(item, lane) ? x[item][lane] - mean[lane] : x_t(0);
            x[item][lane] = deviation;
            drift[lane] += deviation;
            squares[lane] += deviation * deviation;
        }
    }
    sum_rows(drift, 1);
    sum_rows(squares, 2);
    if (!wanted) return;

    EACH_LANE {
        drift[lane] /= count;
        x_t variance = squares[lane] / count - drift[lane] * drift[lane];
        x_t stdev = sqrt((variance < x_t(0) ? x_t(0) : variance) + p.eps);
        scale[lane] = x_t(1) / stdev;
        if (member() == 0) store_stats(lane, mean[lane] + drift[lane], stdev);
    }
    EACH_ITEM {
        if (!in_row(item, 0)) continue;
        x_t y[4], parameter[4];
        EACH_LANE y[lane] = (x[item][lane] - drift[lane]) * scale[lane];
#if WEIGHT
        LOAD(weight, 0, item, parameter);
        EACH_LANE y[lane] *= parameter[lane];
#endif
#if BIAS
        LOAD(bias, 0, item, parameter);
        EACH_LANE y[lane] += parameter[lane];
#endif
        write_item(item, y);
    }
}
