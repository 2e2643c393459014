// Copies the keys or values x of p.tokens new tokens into a KV cache, so that they end at the row
// that the operand `key_length` gives. Each thread copies one element.
#include "indexing/strided_loop.glsl"

void run(index_t group) {
    index_t index = group * THREADS + THREAD;
    if (index >= p.count) return;
    key_length_t key_length = load_key_length(0);
#if HAS_INT64
    int64_t end = int64_t(key_length);
#else
    int end = int(key_length);
#endif
    if (key_length < 0 || end < p.tokens || end > p.capacity) {
        if (index == 0) report(end, p.capacity);
        return;
    }
    index_t position[RANK] = coordinates(index), start = (index_t(end) - p.tokens) * p.row_stride;
    store_cache(start + offset_at(position, p.cache_strides),
        load_x(offset_at(position, p.x_strides)));
}
