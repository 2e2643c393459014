// Copies one element out of a tensor of any storage.

void run(index_t group) { store_result(0, load_x(index_t(p.offset))); }
