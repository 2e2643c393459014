// A radix sort pass gives each workgroup one tile of a row, and sorts by byte p.byte of the keys.
// Each thread has ITEMS elements. ITEM_LOOPS is `unroll` or `dont_unroll`, for the loops over
// those.
//
// With the operand `pivots`, which has PIVOTS elements for each row, one pass partitions the rows.
// An element's digit then says which pivots it lies between, or which it equals.
#include "core/each.glsl"
#include "sort/key.glsl"

#define TILE (THREADS * ITEMS)

struct Tile {
    index_t row;     // the offset in x of the row's first element
    index_t column;  // the position of the tile's first element within the row
    int count;       // the elements in the tile
};

#ifdef pivots_t
#define USED_DIGITS (2 * PIVOTS + 2)  // one more than the elements need, for padding
Key pivots[PIVOTS];

uint digit_of(x_t bits) {
    Key key = key_of(bits);
    uint digit = 0u;
    EACH(k, PIVOTS) {
        digit += uint(precedes(pivots[k], key, true)) + uint(precedes(pivots[k], key, false));
    }
    return digit;
}
#else
#define USED_DIGITS DIGITS

uint digit_of(x_t bits) { return byte_of(key_of(bits, p.flip), int(p.byte)); }
#endif

Tile tile_of(index_t group) {
    index_t tile, row = divmod(group, p.tiles, tile);
#ifdef pivots_t
    EACH(k, PIVOTS) pivots[k] = key_of(load_pivots(row * PIVOTS + k));
#endif
    return Tile(row * p.columns, tile * TILE, int(min(p.columns - tile * TILE, index_t(TILE))));
}

// Past the tile's end this repeats the last element, so that loads need no branch.
index_t element_offset(Tile tile, int i) { return tile.row + tile.column + min(i, tile.count - 1); }
