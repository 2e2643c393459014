// The second pass of a CSR product. If a tile ends a row that began in earlier tiles, TEAM threads
// add the carries of those tiles to the result.
#include "sparse/sums.glsl"

// The carries that a thread loads at a time, so that a long row waits for memory less often.
#define BATCH 8

shared result_t partial_sums[THREADS];

void run(index_t group) {
    index_t column, tile = tile_and_column(group * (LANES / TEAM) + LANE / TEAM, column);
    int member = LANE % TEAM;
    index_t row = 0, first = tile;
    result_t sum = result_t(0);
    if (tile < p.tiles && column < p.columns) {
        row = first_row(tile);
        if (row < first_row(tile + 1)) {
            first = (clamp(index_t(load_indptr(row)), 0, p.steps - p.rows) + row) / TILE;
            if (member == 0) sum = load_result(element_at(row, column));
        }
    }
    [[dont_unroll]] for (index_t at = first + member; at < tile; at += BATCH * TEAM) {
        result_t batch = load_carries(element_at(at, column));
        [[unroll]] for (int k = 1; k < BATCH; ++k) {
            result_t carry = load_carries(element_at(min(at + k * TEAM, tile), column));
            batch = at + k * TEAM < tile ? PLUS(batch, carry) : batch;
        }
        sum = PLUS(sum, batch);
    }
    partial_sums[THREAD] = sum;
    barrier();
    if (member != 0 || first >= tile) return;
    int members = int(min(tile - first, TEAM));
    for (int k = 1; k < members; ++k) sum = PLUS(sum, partial_sums[THREAD + k * WIDTH]);
    store_result(element_at(row, column), sum);
}
