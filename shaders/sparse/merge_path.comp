// For each tile, counts the rows that end before it, by binary search. The path has p.steps steps:
// one for each entry, and one for each row's end. Row r ends at step indptr[r + 1] + r.

void run(index_t group) {
    index_t tile = group * THREADS + THREAD;
    if (tile >= p.count) return;
    index_t step = min(tile * p.tile, p.steps);
    index_t low = max(step - (p.steps - p.rows), 0), high = min(step, p.rows);
    while (low < high) {
        index_t middle = low + ((high - low) >> 1);
        if (index_t(load_indptr(middle + 1)) < step - middle) low = middle + 1;
        else high = middle;
    }
    store_path(tile, path_t(low));
}
