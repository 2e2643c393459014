// Settles block number p.step, and strikes out what its survivors overlap in the blocks after it.
// Each workgroup takes one of those, and settles the block for itself rather than wait for another.

shared Box block[THREADS];
shared uvec4 rows[THREADS];  // WORDS is 4
shared uint gone[WORDS];
shared int survivors[THREADS], survivor_count;

void settle() {
    uvec4 bits = uvec4(gone[0], gone[1], gone[2], gone[3]);
    int count = 0;
    [[unroll]] for (int word = 0; word < WORDS; ++word) {
        for (int bit = 0; bit < 32; ++bit) {
            uvec4 row = rows[32 * word + bit];
            if ((bits[word] >> bit & 1u) == 0u) {
                bits |= row;
                survivors[count++] = 32 * word + bit;
            }
        }
        gone[word] = bits[word];
    }
    survivor_count = count;
}

void run(index_t group) {
    index_t n = p.step * THREADS + THREAD, later = n + (group + 1) * THREADS;
    if (group > 0 && later - THREAD >= p.count) return;

    if (THREAD < WORDS) gone[THREAD] = 0u;
    barrier();
    if (n < p.count) {
        block[THREAD] = box_at(n);
        index_t at = n * WORDS;
        rows[THREAD] = uvec4(
            load_overlaps(at), load_overlaps(at + 1), load_overlaps(at + 2), load_overlaps(at + 3)
        );
    }
    if (n >= p.count || load_struck(n)) atomicOr(gone[THREAD / 32], 1u << THREAD % 32);
    barrier();
    if (THREAD == 0) settle();
    barrier();
    if (group == 0 && n < p.count) store_kept(n, (gone[THREAD / 32] >> THREAD % 32 & 1u) == 0u);

    if (later >= p.count || load_struck(later)) return;
    Box box = box_at(later);
    bool struck = false;
    for (int k = 0; k < survivor_count; ++k) {
        if (too_close(block[survivors[k]], box)) struck = true;
    }
    if (struck) store_struck(later, true);
}
