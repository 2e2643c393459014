// Maps a workgroup to its output tile of a GEMM. The defines of the GEMM shaders:
//
// TILE_M, TILE_N        The rows and columns of the workgroup's output tile.
// TILE_K                The elements of K in shared memory at a time: one K tile.
// SUBTILE_M, SUBTILE_N  The results of one thread, or with COOPMAT of one subgroup.
// COOPMAT               The shader uses cooperative matrices.
// MMA_M, MMA_N, MMA_K   The shape of one cooperative matrix multiply. They are 1 without COOPMAT.
// SUM_BYTES             The size of one accumulator.
// INT4                  The operand b is an int4 weight, decoded by shaders/int4/.
//
// p.a_mn_size is M, the rows of a. p.b_mn_size is N, the columns of b.
#include "matmul/common.glsl"

// A loop that is unrolled only on a GPU. A software driver takes seconds to compile it unrolled.
#define REPEAT(i, count) [[UNROLL_HINT]] for (int i = 0; i < (count); ++i)

struct Tile {
    Offsets offsets;  // of this batch element and split
    index_t row, column, split;  // the tile's first row and column, and its split of K
    int k_size;  // the length of this split
} tile;

// Workgroup swizzle: tiles are numbered column by column within bands of this many tile rows, so
// that workgroups that run together share operands in the cache.
const int BAND = 8;

// Sets `tile`. Workgroups are numbered by (split, matrix of the batch, tile).
void find_tile(index_t group) {
    index_t tile_index, matrix, index_in_band;
    tile.split = divmod(divmod(group, p.tiles, tile_index), p.matrices, matrix);
    index_t band_start = BAND * divmod(tile_index, p.tiles_per_band, index_in_band);
    // The last band may be shorter.
    index_t band_height = min(index_t(BAND), (p.a_mn_size + TILE_M - 1) / TILE_M - band_start);
    index_t tile_n = index_in_band / band_height;
    tile.row = TILE_M * (band_start + index_in_band - tile_n * band_height);
    tile.column = TILE_N * tile_n;
    tile.offsets = offsets_of(matrix, tile.split);
    tile.k_size = split_length(tile.split);
}

// Whether (m, n) of the tile is in the lower triangle. Without LOWER it is always true.
bool in_triangle(int m, int n) {
#if LOWER
    return tile.offsets.diagonal + (tile.row + m) * p.diagonal_strides[RANK]
        + (tile.column + n) * p.diagonal_strides[RANK + 1] >= 0;
#else
    return true;
#endif
}
