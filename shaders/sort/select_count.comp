// Step 1 of a radix select pass: adds the digits of a tile's candidates to its row's `counts`.
//
// A row has p.columns elements, in p.tiles tiles of p.tile. `last_useful` has the byte of the last
// pass in which each tile held a candidate.
#include "sort/select.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Counter { uint value; };

void run(index_t group) {
    // Candidates soon become rare, so the later passes over wide keys skip most tiles.
    if (p.byte < KEY_BYTES - 1 && load_last_useful(group) > p.byte + 1) return;
    index_t tile, row = divmod(group, p.tiles, tile);
    start_pass(int(p.byte));
    EACH(k, RANKS) prefixes[k] = load_prefixes(row * RANKS + k) & prefix_mask;
    count_candidates(row * p.columns + tile * p.tile, int(min(p.tile, p.columns - tile * p.tile)));

    bool has_candidates = false;
    EACH_DIGIT EACH(k, RANKS) {
        uint count = histograms[k][digit];
        if (count == 0u) continue;
        atomicAdd(Counter(address_counts((row * RANKS + k) * DIGITS + digit)).value, count);
        has_candidates = true;
    }
    if (has_candidates) store_last_useful(group, byte);
}
