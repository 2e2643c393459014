// Finds the last index that names each place, in two launches over an open-addressed table.
// A slot holds 0, or 1 + the number of an index. Once claimed it stays with that index's place,
// and the highest number wins it, so the outcome does not depend on the order of threads.

layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Slot { uint claim; };

index_t home_of(places_t place) {
    if (p.hashed == 0) return index_t(place);
    // Multiplying by 2^32 over the golden ratio spreads most runs of places evenly. The shift
    // breaks up the strides that it would bunch together.
    uint bits = (uint(place) + uint(place >> 16 >> 16) * 0x632be5abu) * 0x9e3779b1u, slot, unused;
    umulExtended((bits ^ bits >> 15) * 0x9e3779b1u, uint(p.slots), slot, unused);
    return index_t(slot);
}

// A hashed table is at most half full, and any other has no collisions.
index_t after(index_t slot) { return slot + 1 < p.slots ? slot + 1 : 0; }

bool is_for(uint claim, places_t place) {
    return p.hashed == 0 || load_places(index_t(claim - 1u)) == place;
}

void run(index_t group) {
    // The last indices go first, so that most repeats find a higher claim and need no atomic.
    index_t number = p.count - 1 - (group * THREADS + THREAD);
    if (number < 0) return;
    places_t place = load_places(number);
    uint mine = uint(number) + 1u;
    for (index_t slot = home_of(place);; slot = after(slot)) {
#if CLAIMING
        Slot held = Slot(address_table(slot));
        uint claim = held.claim;
        if (claim == 0u) claim = atomicCompSwap(held.claim, 0u, mine);
        if (claim == 0u) return;
        if (is_for(claim, place)) {
            if (claim < mine) atomicMax(held.claim, mine);
            return;
        }
#else
        // Only winners are in the table, so no thread reads a place that another changes.
        uint claim = load_table(slot);
        if (claim == mine) return;
        if (is_for(claim, place)) {
            store_places(number, places_t(-1));
            return;
        }
#endif
    }
}
