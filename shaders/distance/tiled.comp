// Distances between the rows of x and of y, tiled like a matrix product. With CONDENSED, only those
// above the diagonal, for which tiles are square.
//
// A workgroup stages DEPTH features of its points in shared memory at a time. Its threads form a
// grid that is ACROSS wide, and each keeps the states of ROWS by COLUMNS pairs. A thread's columns
// are ACROSS apart, so that neighbouring threads store neighbouring results.
#include "distance/condensed.glsl"
#include "distance/metrics.glsl"

const int HEIGHT = THREADS / ACROSS * ROWS, WIDTH = ACROSS * COLUMNS;
// The padding spreads the features of one point over the banks.
shared x_t x_tile[DEPTH][HEIGHT + PADDING], y_tile[DEPTH][WIDTH + PADDING];

// Points and features past the end repeat the last one, and are never used.
void stage(index_t top, index_t left, index_t first_feature) {
    int k = THREAD % DEPTH;
    index_t feature = min(first_feature + k, p.features - 1);
    [[unroll]] for (int n = 0; n < HEIGHT; n += THREADS / DEPTH) {
        int i = n + THREAD / DEPTH;
        x_tile[k][i] = load_x(min(top + i, p.rows - 1) * p.features + feature);
    }
    [[unroll]] for (int n = 0; n < WIDTH; n += THREADS / DEPTH) {
        int j = n + THREAD / DEPTH;
        y_tile[k][j] = load_y(min(left + j, p.columns - 1) * p.features + feature);
    }
}

bool is_wanted(index_t i, index_t j) { return j < p.columns && i < (CONDENSED != 0 ? j : p.rows); }

void store(index_t i, index_t j, distance_t value) {
    store_result(CONDENSED != 0 ? condensed_index(i, j, p.columns) : i * p.columns + j, value);
}

void run(index_t group) {
    index_t top, left;
#if CONDENSED
    pair_above_diagonal(group, p.tiles_across, top, left);
    left -= 1;  // the grid has a spare first column, so that the diagonal's tiles are included
#else
    top = divmod(group, p.tiles_across, left);
#endif
    top *= HEIGHT;
    left *= WIDTH;
    int row = THREAD / ACROSS * ROWS, column = THREAD % ACROSS;

    State states[ROWS][COLUMNS];
    [[unroll]] for (int r = 0; r < ROWS; ++r) {
        [[unroll]] for (int c = 0; c < COLUMNS; ++c) states[r][c] = State(0);
    }
    [[dont_unroll]] for (index_t first = 0; first < p.features; first += DEPTH) {
        stage(top, left, first);
        barrier();
        int depth = int(min(p.features - first, DEPTH));
        [[dont_unroll]] for (int k = 0; k < depth; ++k) {
            real_t w = weight(first + k);
            x_t b[COLUMNS];
            [[unroll]] for (int c = 0; c < COLUMNS; ++c) b[c] = y_tile[k][column + c * ACROSS];
            [[unroll]] for (int r = 0; r < ROWS; ++r) {
                x_t a = x_tile[k][row + r];
                [[unroll]] for (int c = 0; c < COLUMNS; ++c) {
                    states[r][c] = add(states[r][c], a, b[c], w);
                }
            }
        }
        barrier();
    }

    // Nothing here reads the scaled sums, so the compiler drops them. The rare pairs that need
    // them are marked by a bit each, and summed again.
    uvec2 marked = uvec2(0);
    [[unroll]] for (int r = 0; r < ROWS; ++r) {
        [[unroll]] for (int c = 0; c < COLUMNS; ++c) {
            index_t i = top + row + r, j = left + column + c * ACROSS;
            int bit = r * COLUMNS + c;
            if (!is_in_range(states[r][c])) marked[bit / 32] |= 1u << bit % 32;
            if (is_wanted(i, j)) store(i, j, finish_unscaled(states[r][c]));
        }
    }
#if RESCALES
    [[dont_unroll]] while (marked != uvec2(0)) {
        int bit = marked.x != 0 ? findLSB(marked.x) : 32 + findLSB(marked.y);
        marked &= marked - (marked.x != 0 ? uvec2(1, 0) : uvec2(0, 1));
        index_t i = top + row + bit / COLUMNS, j = left + column + bit % COLUMNS * ACROSS;
        if (is_wanted(i, j)) store(i, j, finish(sum_features(i, j, 0, p.features, 1)));
    }
#endif
}
