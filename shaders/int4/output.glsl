// The result y of gemv_batched.comp. It has p.batch rows. BIAS adds a bias.

// Sets (m, n) to the first row and column of a workgroup's `rows` x `columns` tile of y. Adjacent
// workgroups take the same rows of the weight, so all but one of them read from the cache.
void locate_tile(index_t group, int rows, int columns, out index_t m, out index_t n) {
    n = divmod(group, p.batch_tiles, m) * columns;
    m *= rows;
}

// Adds the bias to one sum and stores it, unless it lies outside the result.
void store_sum(index_t m, index_t n, float sum) {
    if (m >= p.batch || n >= p.outputs) return;
#if BIAS
    sum += load_bias(n);
#endif
    store_y(m * p.outputs + n, sum);
}
