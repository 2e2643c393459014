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

// These move `a` and `b`, the elements `first` and `second` of a row of `size` elements.
#define LOAD_PAIR(name, start, stride) \
    a = real(load_##name(start + min(first, size - 1) * stride)); \
    b = real(load_##name(start + min(second, size - 1) * stride))
#define STORE_PAIR(name) \
    if (first < size) store_##name(start + first * p.name##_column_stride, a); \
    if (second < size) store_##name(start + second * p.name##_column_stride, b)

// Rounds as `rotary_embedding` does, so that the key that is used is the one that is cached.
real rounded(real x) { return JOIN(decode_, KEY_DTYPE)(JOIN(encode_, KEY_DTYPE)(x)); }

// Fills `new_token`, with a pair of elements in each thread. The first workgroup of each KV head
// also writes the caches.
void append_new_token() {
    if (tile.keys == 0 && THREAD == 0) report(0, p.capacity);
    bool writes_cache = tile.row == 0 && tile.split == 0 && tile.keys > 0;
    for (int index = THREAD; index < (TILE_Q + 2) * TILE_DV / 2; index += THREADS) {
        int row = index / (TILE_DV / 2), pair = index % (TILE_DV / 2);
        int size = int(row == NEW_VALUE ? p.value_dim : p.head_dim);
        bool is_rotated = ROTARY != 0 && row != NEW_VALUE && pair < size / 2;
        bool in_halves = is_rotated && INTERLEAVED == 0;
        int first = in_halves ? pair : 2 * pair, second = first + (in_halves ? size / 2 : 1);
        real a, b;
#if ROTARY
        int angle = min(pair, int(p.head_dim) / 2 - 1);
        real c = real(load_cos(angle)), s = real(load_sin(angle));
#endif
        if (row == NEW_VALUE) {
            LOAD_PAIR(new_value, tile.kv_head * size, 1);
        } else if (row == NEW_KEY) {
            LOAD_PAIR(new_key, tile.kv_head * size, 1);
        } else {
            LOAD_PAIR(query, query_offset(row), p.query_column_stride);
        }
#if ROTARY
        precise real rotated_a = a * c - b * s, rotated_b = a * s + b * c;
        if (is_rotated) a = rounded(rotated_a), b = rounded(rotated_b);
#endif
        new_token[row][first] = first < size ? a : real(0);
        new_token[row][second] = second < size ? b : real(0);
        if (writes_cache && row == NEW_KEY) {
            index_t start = tile.key + (tile.keys - 1) * p.key_row_stride;
            STORE_PAIR(key);
        } else if (writes_cache && row == NEW_VALUE) {
            index_t start = tile.value + (tile.keys - 1) * p.value_row_stride;
            STORE_PAIR(value);
        }
    }
}
#endif
