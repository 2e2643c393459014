// Householder QR of the columns in shared memory, taken in the sequence that `order` gives.
#include "spectral/reflector.glsl"
#include "spectral/small.glsl"

shared scalar_t taus[SIDE], scales[SIDE];
shared real_t heads[SIDE];

// The first row after j that is this lane's. A lane keeps its rows from one reflector to the next.
int row_after(int j) { return j + 1 + ((LANE - j - 1) & (LANES - 1)); }

// Leaves R above the diagonal and in `heads`. Below the diagonal are the reflectors, unscaled.
void factor_columns() {
    for (int j = 0; j < min(ROWS, COLUMNS); ++j) {
        int pivot = order[j] * PITCH;
        for (int first = j; first < COLUMNS; first += TEAMS) {
            int column = first + TEAM, own = order[min(column, COLUMNS - 1)] * PITCH;
            int end = column < COLUMNS ? ROWS : 0;
            scalar_t product = ZERO, top = cells[own + j];
            real_t tail = real_t(0);
            for (int i = row_after(j); i < end; i += LANES) {
                product += inner(cells[pivot + i], cells[own + i]);
                tail += squared_size(cells[pivot + i]);
            }
            Reflector h = reflector_of(cells[pivot + j], lane_sum(tail, 1, LANES));
            scalar_t share = reflected_share(h, top, lane_sum(product, 1, LANES));
            subgroupBarrier();
            if (column == j && LANE == 0) {
                taus[j] = h.tau;
                scales[j] = h.scale;
                heads[j] = h.head;
            } else if (column > j && column < COLUMNS) {
                if (LANE == 0) cells[own + j] = top - share;
                share = times(h.scale, share);
                for (int i = row_after(j); i < end; i += LANES) {
                    cells[own + i] -= times(cells[pivot + i], share);
                }
            }
        }
        barrier();
    }
}

// Stores the first p.kept columns of Q, which it forms behind the matrix. With `signed`, they are
// those that make R's diagonal positive.
void store_basis(index_t matrix, bool signed) {
    int count = min(ROWS, COLUMNS), kept = int(p.kept.value), basis = COLUMNS * PITCH;
    for (int first = 0; first < kept; first += TEAMS) {
        int column = first + TEAM, own = basis + column * (ROWS | 1);
        int end = column < kept ? ROWS : 0;
        scalar_t unit = signed && column < count && heads[column] < real_t(0) ? -ONE : ONE;
        for (int i = LANE; i < end; i += LANES) cells[own + i] = i == column ? unit : ZERO;
        for (int j = min(first + TEAMS, count) - 1; j >= 0; --j) {
            int pivot = order[j] * PITCH;
            bool has_top = LANE == (j & (LANES - 1)) && end > 0;
            scalar_t product = ZERO;
            for (int i = row_after(j); i < end; i += LANES) {
                product += inner(cells[pivot + i], cells[own + i]);
            }
            product = inner(scales[j], product);
            if (has_top) product += cells[own + j];
            scalar_t share = times(taus[j], lane_sum(product, 1, LANES));
            if (has_top) cells[own + j] -= share;
            share = times(scales[j], share);
            for (int i = row_after(j); i < end; i += LANES) {
                cells[own + i] -= times(cells[pivot + i], share);
            }
        }
    }
    barrier();
    EACH_ELEMENT(i, j, ROWS, p.kept) {
        store_q(PLACE(p.q_strides, matrix, i, j), cells[basis + int(j * (ROWS | 1) + i)]);
    }
}
