// Sets every duplicate index but the last to -1, with an open-addressing hash table. The first
// launch (CLAIMING) fills the table, and the second marks the indices that lost.
//
// A slot holds 0, or 1 + a position in `flat_indices`. A claimed slot belongs to that index value
// permanently, and the highest position wins it, so the outcome does not depend on thread order.
// If p.hashed is 0, the table has a slot for every possible index.

layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Slot { uint claim; };

index_t first_slot(flat_indices_t flat_index) {
    if (p.hashed == 0) return index_t(flat_index);
    // Fibonacci hashing spreads most ranges of indices evenly. The xorshift breaks up the strides
    // for which it would cluster.
    uint bits = (uint(flat_index) + uint(flat_index >> 16 >> 16) * 0x632be5abu) * 0x9e3779b1u;
    uint slot, unused;
    umulExtended((bits ^ bits >> 15) * 0x9e3779b1u, uint(p.slots), slot, unused);
    return index_t(slot);
}

// Linear probing. A hashed table is at most half full, and a direct one has no collisions.
index_t next_slot(index_t slot) { return slot + 1 < p.slots ? slot + 1 : 0; }

bool claim_matches(uint claim, flat_indices_t flat_index) {
    return p.hashed == 0 || load_flat_indices(index_t(claim - 1u)) == flat_index;
}

void run(index_t group) {
    // The last indices go first, so that most repeats find a higher claim and need no atomic.
    index_t position = p.count - 1 - (group * THREADS + THREAD);
    if (position < 0) return;
    flat_indices_t flat_index = load_flat_indices(position);
    if (flat_index < 0) return;  // masked out
    uint own_claim = uint(position) + 1u;
    for (index_t slot = first_slot(flat_index);; slot = next_slot(slot)) {
#if CLAIMING
        Slot entry = Slot(address_table(slot));
        uint claim = entry.claim;
        if (claim == 0u) claim = atomicCompSwap(entry.claim, 0u, own_claim);
        if (claim == 0u) return;
        if (claim_matches(claim, flat_index)) {
            if (claim < own_claim) atomicMax(entry.claim, own_claim);
            return;
        }
#else
        // Only winners are in the table, so no thread reads an index that another overwrites.
        uint claim = load_table(slot);
        if (claim == own_claim) return;
        if (claim_matches(claim, flat_index)) {
            store_flat_indices(position, flat_indices_t(-1));
            return;
        }
#endif
    }
}
