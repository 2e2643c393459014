// Follows a user's shader, whose `run` has become `user_run`.

void run(index_t group) {
#if BY_ITEM
    index_t item = group * THREADS + THREAD;
    if (item < p.items) user_run(item);
#else
    user_run(group);
#endif
    if (noted_code != 0u) report_bits(noted_code, noted_index, noted_size);
}
