// Overwrites b with the solution of t x = b, for a lower triangle t of up to SIZE rows; negative
// strides make it an upper one. A team of LANES shares the rows of COLUMNS columns.
#include "linalg/elimination.glsl" t_t
#include "linalg/lanes.glsl"

#define T t_t
#define SHARE (SIZE / LANES)

shared T triangle[SIZE][SIZE];  // by columns

void run(index_t group) {
    int n = int(p.size), seat = seat_in(LANES);
    index_t block, matrix = divmod(group, p.blocks, block);
    index_t origin = matrix * p.matrix_stride, first = team_number(block, LANES) * COLUMNS;

    T y[SHARE][COLUMNS];
    EACH(r, SHARE) EACH(c, COLUMNS) {
        int row = r * LANES + seat;
        bool inside = row < n && first + c < p.columns;
        y[r][c] = inside ? load_b(origin + (first + c) * p.pitch + row * p.direction) : T(0);
    }
    EACH(i, (SIZE * SIZE + THREADS - 1) / THREADS) {
        int row = (i * THREADS + THREAD) % SIZE, column = (i * THREADS + THREAD) / SIZE;
        if (column <= row && row < n) {
            triangle[column][row] = load_t(origin + (column * p.pitch + row) * p.direction);
        }
    }
    barrier();
    if (subgroupAll(first >= p.columns)) return;

    EACH(s, SHARE) {
        int own = s * LANES + seat;
        bool divides = p.unit == 0 && own < n;
        if (divides && first == 0 && vanishes(triangle[own][own])) report(matrix, p.last - own);
        Pivot pivot = as_pivot(triangle[own][own]);
        [[dont_unroll]] for (int j = s * LANES; j < min(n, (s + 1) * LANES); ++j) {
            EACH(c, COLUMNS) {
                if (divides && j == own) y[s][c] = quotient(y[s][c], pivot);
                T known = from_lane(y[s][c], teammate(j % LANES, LANES));
                [[unroll]] for (int r = s; r < SHARE; ++r) {
                    if (r > s || own > j) y[r][c] -= times(triangle[j][r * LANES + seat], known);
                }
            }
        }
    }

    EACH(r, SHARE) EACH(c, COLUMNS) {
        int row = r * LANES + seat;
        if (row < n && first + c < p.columns) {
            store_b(origin + (first + c) * p.pitch + row * p.direction, y[r][c]);
        }
    }
}
