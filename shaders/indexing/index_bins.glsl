// The bins of `bincount`: each index in x is its own bin, among p.size. sort/edge_bins.glsl has the
// same functions for a histogram of floats.

void prepare_bins() {}

// The bin, or -1 for an index out of range.
index_t bin_of(x_t index) {
    index_t bin = index_t(index);
    return bin >= 0 && bin < p.size && x_t(bin) == index ? bin : -1;
}
