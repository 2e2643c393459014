// A team of threads keeps one row in registers, ITEMS loads of four elements each, so that memory
// is read once. Where a texel holds four channels, the lanes are four separate rows instead.

// From its lowest bit, a thread's number holds one of INNER teams, its place in that team, and the
// rest of the team's number.
#define REACH (INNER * TEAM)

shared x_t partial[3][THREADS / SUBGROUP][INNER][4];

int thread() { return int(gl_SubgroupID) * SUBGROUP + int(gl_SubgroupInvocationID); }
int member() { return thread() / INNER % TEAM; }
int team() { return thread() / REACH * INNER + thread() % INNER; }

// Each lane's sum over its row. A round has its own shared memory, so it needs one barrier.
void sum_rows(inout x_t sums[4], int round) {
#if !FOUR_ROWS
    sums[0] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
#endif
    const int ROWS = FOUR_ROWS != 0 ? 4 : 1, SUBGROUPS = REACH / SUBGROUP;
    [[unroll]] for (int lane = 0; lane < ROWS; ++lane) {
        [[unroll]] for (int step = INNER; step < min(REACH, SUBGROUP); step *= 2) {
            sums[lane] += subgroupShuffleXor(sums[lane], step);
        }
        if (SUBGROUPS > 1 && gl_SubgroupInvocationID < INNER) {
            partial[round][gl_SubgroupID][gl_SubgroupInvocationID][lane] = sums[lane];
        }
    }
#if REACH > SUBGROUP
    barrier();
    [[unroll]] for (int lane = 0; lane < ROWS; ++lane) {
        sums[lane] = x_t(0);
        for (int k = 0; k < SUBGROUPS; ++k) {
            sums[lane] += partial[round][thread() / REACH * SUBGROUPS + k][thread() % INNER][lane];
        }
    }
#endif
    [[unroll]] for (int lane = ROWS; lane < 4; ++lane) sums[lane] = sums[0];
}

int column_of(int item, int lane) {
#if FOUR_ROWS
    return item * TEAM + member();
#elif VECTOR || TEXTURE
    return (item * TEAM + member()) * 4 + lane;
#else
    return (item * 4 + lane) * TEAM + member();
#endif
}

bool in_row(int item, int lane) { return column_of(item, VECTOR != 0 ? 0 : lane) < p.columns; }

#if VECTOR
#define LOAD(name, start, item, x) x = load4_##name(start + column_of(item, 0))
#else
#define LOAD(name, start, item, x) \
    [[unroll]] for (int lane = 0; lane < 4; ++lane) \
        x[lane] = load_##name(start + min(column_of(item, lane), p.columns - 1))
#endif

#if TEXTURE
ivec3 texel_of(index_t row, int item) {
    index_t y, z = divmod(row, p.height, y);
    return ivec3(item * TEAM + member(), y, z);
}
#endif

void store_stats(index_t row, int lane, x_t mean, x_t stdev) {
#if STATS
#if FOUR_ROWS
    index_t y, quad, plane = divmod(row, p.height, y), n = divmod(plane, p.quads, quad);
    index_t channel = 4 * quad + lane;
    if (channel >= p.channels) return;
    row = (n * p.channels + channel) * p.height.value + y;
#else
    if (lane > 0) return;
#endif
    store_mean(row, mean);
    store_stdev(row, stdev);
#endif
}

void run(index_t group) {
    // Spare teams repeat the last row and store nothing, since every thread must reach the barriers.
    index_t wanted = group * (THREADS / TEAM) + team(), row = min(wanted, p.rows - 1);
    index_t start = row * p.columns;
    x_t x[ITEMS][4], mean[4], drift[4], squares[4], scale[4], count = x_t(p.columns);
    [[unroll]] for (int lane = 0; lane < 4; ++lane) mean[lane] = drift[lane] = squares[lane] = x_t(0);

    [[unroll]] for (int item = 0; item < ITEMS; ++item) {
#if TEXTURE
        if (in_row(item, 0)) x[item] = load_texel_x(texel_of(row, item));
#else
        if (in_row(item, 0)) LOAD(x, start, item, x[item]);
#endif
    }
    [[unroll]] for (int item = 0; item < ITEMS; ++item) {
        [[unroll]] for (int lane = 0; lane < 4; ++lane) {
            if (in_row(item, lane)) mean[lane] += x[item][lane];
        }
    }
    sum_rows(mean, 0);

    // The deviations from the rounded mean give its error, and a variance that does not cancel.
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        mean[lane] /= count;
        [[unroll]] for (int item = 0; item < ITEMS; ++item) {
            precise x_t deviation = in_row(item, lane) ? x[item][lane] - mean[lane] : x_t(0);
            x[item][lane] = deviation;
            drift[lane] += deviation;
            squares[lane] += deviation * deviation;
        }
    }
    sum_rows(drift, 1);
    sum_rows(squares, 2);
    if (wanted != row) return;

    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        drift[lane] /= count;
        x_t variance = squares[lane] / count - drift[lane] * drift[lane];
        x_t stdev = sqrt((variance < x_t(0) ? x_t(0) : variance) + p.eps);
        scale[lane] = x_t(1) / stdev;
        if (member() == 0) store_stats(row, lane, mean[lane] + drift[lane], stdev);
    }
    [[unroll]] for (int item = 0; item < ITEMS; ++item) {
        if (!in_row(item, 0)) continue;
        x_t y[4], parameter[4];
        [[unroll]] for (int lane = 0; lane < 4; ++lane) y[lane] = (x[item][lane] - drift[lane]) * scale[lane];
#if WEIGHT
        LOAD(weight, 0, item, parameter);
        [[unroll]] for (int lane = 0; lane < 4; ++lane) y[lane] *= parameter[lane];
#endif
#if BIAS
        LOAD(bias, 0, item, parameter);
        [[unroll]] for (int lane = 0; lane < 4; ++lane) y[lane] += parameter[lane];
#endif
#if TEXTURE
        store_texel_y(texel_of(row, item), y);
#elif VECTOR
        store4_y(start + column_of(item, 0), y);
#else
        [[unroll]] for (int lane = 0; lane < 4; ++lane) {
            if (in_row(item, lane)) store_y(start + column_of(item, lane), y[lane]);
        }
#endif
    }
}
