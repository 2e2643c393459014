// Adds the bias to one sum and stores it, unless it lies outside the result.

void store_sum(index_t m, index_t n, float sum) {
    if (m >= p.batch || n >= p.outputs) return;
#if BIAS
    sum += load_bias(n);
#endif
    store_y(m * p.outputs + n, sum);
}
