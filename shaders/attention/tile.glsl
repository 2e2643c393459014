// Maps a workgroup to its tile of attention, and has the masking and the epilogue. A tile is TILE_Q
// query rows of one key/value (KV) head, one split of the keys, and TILE_DV columns of the values.
// The rows of a KV head are the queries of the p.gqa_ratio heads that share it, ordered by query
// and then by head.
//
// MASK           There is an operand `mask`. It is bool, or float with ADDITIVE_MASK.
// LENGTHS        The operand `lengths` gives the number of valid keys in a KV cache of p.capacity.
// SPLIT          The keys are split across workgroups, and combine_splits.comp follows.
// RESULT_VEC4    p.value_dim is a multiple of four.
#include "core/thread_index.glsl"
#include "attention/online_softmax.glsl"

#if DOUBLE
#define real4 dvec4
#else
#define real4 vec4
#endif

struct Tile {
    index_t kv_head, row, split, column;  // `row` and `column` are the tile's first
    index_t query, key, value, mask;  // the offset of this KV head in each operand, in elements
    index_t keys;  // the number of valid keys
    index_t first_key, end_key;  // this split, without the keys that no row of the tile sees
} tile;

// The query index and the head of a row of the tile. Rows past the end repeat the last row.
index_t query_of(int row, out index_t head) {
    return divmod(min(tile.row + row, p.rows - 1), p.gqa_ratio, head);
}

index_t query_offset(int row) {
    index_t head, query = query_of(row, head);
    return tile.query + head * p.query_head_stride + query * p.query_row_stride;
}

// The number of leading keys that a row can attend to. It may be negative.
index_t visible_keys(int row) {
    index_t head, query = query_of(row, head);
    index_t diagonal = p.align_bottom_right != 0 ? tile.keys - p.queries : 0;
    return p.causal != 0 ? min(query + diagonal + 1, tile.keys) : tile.keys;
}

index_t mask_offset(int row) {
#if MASK
    index_t head, query = query_of(row, head);
    return tile.mask + head * p.mask_head_stride + query * p.mask_row_stride;
#else
    return 0;
#endif
}

// Applies the masks to a score, given its row's mask_offset and visible_keys.
real apply_mask(real score, index_t row_offset, index_t visible, index_t key) {
#if MASK
    mask_t entry = load_mask(row_offset + min(key, p.capacity - 1) * p.mask_column_stride);
#if ADDITIVE_MASK
    score += real(entry);
#else
    if (!entry) return NEG_INFINITY;
#endif
#endif
    return key < visible ? score : NEG_INFINITY;
}

// The number of valid keys. An out-of-range length raises a device error and gives 0.
index_t valid_keys(index_t offset) {
#if LENGTHS
    lengths_t key_length = load_lengths(offset);
#if HAS_INT64
    int64_t count = int64_t(key_length), capacity = int64_t(p.capacity);
#else
    int count = int(key_length), capacity = p.capacity;
#endif
    if (key_length >= 0 && count >= 0 && count <= capacity) return index_t(count);
    if (THREAD == 0) report(count, capacity);
    return 0;
#else
    return index_t(p.keys);
#endif
}

// Fills `tile` for workgroup number `group`. Each split gets a whole number of steps. Returns false
// for a workgroup past the last tile.
bool find_tile(index_t group, int keys_per_step) {
    index_t value_tile, head_in_band, query_tile, lengths_offset = 0;
    group = divmod(divmod(group, p.value_tiles, value_tile), p.band_heads, head_in_band);
    index_t band = divmod(divmod(group, p.query_tiles, query_tile), p.splits, tile.split);
    index_t outer_index = tile.kv_head = band * p.band_heads.value + head_in_band;
    if (tile.kv_head >= p.kv_heads) return false;
    // Under a causal mask the last rows take longest, so they start first, in all the heads of a
    // band. Head by head, the last head's long tiles would finish on an idle GPU.
    tile.row = (p.query_tiles.value - 1 - query_tile) * TILE_Q;
    tile.column = value_tile * TILE_DV;
    tile.query = tile.key = tile.value = tile.mask = 0;
    // p.sizes is the shape of the leading axes: the batch and the KV heads.
    [[unroll]] for (int axis = p.sizes.length() - 1; axis >= 0; --axis) {
        index_t coordinate;
        outer_index = divmod(outer_index, p.sizes[axis], coordinate);
        tile.query += coordinate * p.query_batch_strides[axis];
        tile.key += coordinate * p.key_batch_strides[axis];
        tile.value += coordinate * p.value_batch_strides[axis];
#if MASK
        tile.mask += coordinate * p.mask_batch_strides[axis];
#endif
#if LENGTHS && !APPEND  // a new token has one length for the whole batch
        lengths_offset += coordinate * p.lengths_batch_strides[axis];
#endif
    }
    tile.keys = valid_keys(lengths_offset);
    index_t end = max(visible_keys(TILE_Q - 1), 0), unused;
    index_t steps_per_split =
        divmod((end + keys_per_step - 1) / keys_per_step + p.splits.value - 1, p.splits, unused);
    tile.first_key = tile.split * steps_per_split * keys_per_step;
    tile.end_key = min(tile.first_key + steps_per_split * keys_per_step, end);
    return true;
}

// Stores four results. With SPLIT, stores the unnormalised sums and the softmax statistics instead.
void store_row(int row, int column, real row_max, real row_sum, real4 output_sums) {
    index_t head, query = query_of(row, head), output_column = tile.column + column;
    if (tile.row + row >= p.rows || output_column >= p.value_dim) return;
    index_t output_row = (tile.kv_head * p.gqa_ratio.value + head) * p.queries + query;
#if SPLIT
    output_row = output_row * p.splits.value + tile.split;
    if (output_column == 0) {
        store_stats(2 * output_row, row_max);
        store_stats(2 * output_row + 1, row_sum);
    }
#endif
    real results[4];
    EACH(i, 4) results[i] = SPLIT != 0 ? output_sums[i] : normalize_sum(output_sums[i], row_sum);
#if RESULT_VEC4 && !SPLIT && defined(MMA_M)
    // For coopmat.comp. The hardware rounds to float16 in a tenth of store4_result's instructions.
    uvec2 bits = uvec2(packFloat2x16(f16vec2(results[0], results[1])),
        packFloat2x16(f16vec2(results[2], results[3])));
    write_8(address_result(output_row * p.value_dim + output_column), bits);
#elif RESULT_VEC4
    store4_result(output_row * p.value_dim + output_column, results);
#else
    EACH(i, 4) if (output_column + i < p.value_dim) {
        store_result(output_row * p.value_dim + output_column + i, results[i]);
    }
#endif
}
