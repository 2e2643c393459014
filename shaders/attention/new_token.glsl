// With APPEND, decode.comp has one new token, whose key and value are not yet in the caches `key`
// and `value`. They are in `new_key` and `new_value`, which are contiguous, and p.head_dim and
// p.value_dim are at most TILE_DV.
//
// ROTARY       The queries and the new key are rotated by the contiguous `cos` and `sin`.
// INTERLEAVED  A rotated pair is two adjacent elements, rather than one from each half.
#include "attention/tile.glsl"

#if APPEND
#define NEW_KEY TILE_Q
#define NEW_VALUE (TILE_Q + 1)

// The tile's rotated queries, then the new key and value. Columns past the end are zero.
shared real new_token[TILE_Q + 2][TILE_DV];

real load_new(int row, int column) {
    if (row == NEW_VALUE) {
        bool in_row = column < p.value_dim;
        return in_row ? real(load_new_value(tile.kv_head * p.value_dim + column)) : real(0);
    }
    if (column >= p.head_dim) return real(0);
    return row == NEW_KEY ? real(load_new_key(tile.kv_head * p.head_dim + column))
        : real(load_query(query_offset(row) + column * p.query_column_stride));
}

// Fills `new_token`. The first workgroup of each KV head also writes the caches.
void append_new_token() {
    if (tile.keys == 0 && THREAD == 0) report(0, p.capacity);
    bool writes_cache = tile.row == 0 && tile.split == 0 && tile.keys > 0;
    for (int index = THREAD; index < (TILE_Q + 2) * TILE_DV; index += THREADS) {
        int row = index / TILE_DV, column = index % TILE_DV;
        real x = load_new(row, column);
#if ROTARY
        if (row != NEW_VALUE && column < p.head_dim) {
            int distance = INTERLEAVED != 0 ? 1 : int(p.head_dim) / 2;
            bool is_second = INTERLEAVED != 0 ? column % 2 == 1 : column >= distance;
            int pair = INTERLEAVED != 0 ? column / 2 : column - (is_second ? distance : 0);
            real other = is_second ? load_new(row, column - distance)
                : -load_new(row, column + distance);
            // Rounded as `rotary_embedding` rounds, so that the key is the one that is cached.
            precise real rotated = x * real(load_cos(pair)) + other * real(load_sin(pair));
            x = JOIN(decode_, KEY_DTYPE)(JOIN(encode_, KEY_DTYPE)(rotated));
        }
#endif
        new_token[row][column] = x;
        index_t last = tile.keys - 1;
        if (writes_cache && row == NEW_KEY && column < p.head_dim) {
            store_key(tile.key + last * p.key_row_stride + column * p.key_column_stride, x);
        }
        if (writes_cache && row == NEW_VALUE && column < p.value_dim) {
            store_value(tile.value + last * p.value_row_stride + column * p.value_column_stride, x);
        }
    }
}
#endif
