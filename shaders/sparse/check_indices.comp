// Reports an index that is not in [0, p.bound). With p.is_indptr, it reports a value that breaks a
// non-decreasing sequence from 0 to p.bound.

void run(index_t group) {
    index_t at = group * THREADS + THREAD;
    if (at >= p.count) return;
    x_t value = load_x(at);
    bool is_valid = value >= 0 && value < p.bound;
    if (p.is_indptr != 0) {
        is_valid = at == 0 ? value == 0 : value >= load_x(at - 1);
        is_valid = is_valid && (at == p.count - 1 ? value == p.bound : value <= p.bound);
    }
    if (!is_valid) report(value, p.bound);
}
