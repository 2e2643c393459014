// The second pass of a CSR product. If a tile ends a row that began in earlier tiles, TEAM threads
// add the carries of those tiles to the result.
#include "sparse/sums.glsl"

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
    for (index_t at = first + member; at < tile; at += TEAM) {
        sum = PLUS(sum, load_carries(element_at(at, column)));
    }
    partial_sums[THREAD] = sum;
    barrier();
    if (member != 0 || first >= tile) return;
    int members = int(min(tile - first, TEAM));
    for (int k = 1; k < members; ++k) sum = PLUS(sum, partial_sums[THREAD + k * WIDTH]);
    store_result(element_at(row, column), sum);
}
