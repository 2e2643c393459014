// Checks the indices along one axis, and adds index * stride to each flat index. It runs once per
// axis. FROM_END means that negative indices count from the end. With HAS_BAD_INDEX_FLAG, an index
// out of range also sets `bad_index`. The first axis starts from p.origin, which keeps a flat
// index from being negative when strides are. With HAS_MASK, the flat index is -1 wherever `mask`
// is false.
#include "indexing/bounds.glsl" indices_t
#include "indexing/strided_loop.glsl"

void run(index_t group) {
    index_t i = group * THREADS + THREAD;
    if (i >= p.count) return;
#if HAS_MASK
    if (!load_mask(offset_at(coordinates(i), p.mask_strides))) {
        store_flat_indices(i, flat_indices_t(-1));
        return;
    }
#endif
    indices_t index = load_indices(offset_at(coordinates(i), p.indices_strides));
    index_t position = position_of(index, p.size, FROM_END != 0);
#if HAS_BAD_INDEX_FLAG
    if (position < 0) store_bad_index(0, 1u);
#endif
    index_t flat_index = p.is_first != 0 ? p.origin : index_t(load_flat_indices(i));
    store_flat_indices(i, flat_indices_t(flat_index + max(position, 0) * p.stride));
}
