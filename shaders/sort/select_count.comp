// Step 1 of a radix select pass: adds the digits of a tile's candidates to its row's `counts`.
//
// A row has p.columns elements, in p.tiles tiles of p.tile. `last_useful` has the byte of the last
// pass in which each tile held a candidate. A thread has BATCH loads of four elements in flight.
#include "sort/prefixes.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Counter { uint value; };

shared uint histograms[RANKS * DIGITS];

void run(index_t group) {
    // Candidates soon become rare, so the later passes over wide keys skip most tiles.
    if (p.byte < KEY_BYTES - 1 && load_last_useful(group) > p.byte + 1) return;
    index_t tile, row = divmod(group, p.tiles, tile);
    load_row_prefixes(row);
    for (int i = THREAD; i < RANKS * DIGITS; i += THREADS) histograms[i] = 0u;
    barrier();

    // Loads start at a multiple of four elements, which may lie before the tile.
    index_t first = row * p.columns + tile * p.tile, aligned = first & ~3;
    int count = int(min(p.tile, p.columns - tile * p.tile));
    int start = int(first - aligned), end = start + count;
    [[dont_unroll]] for (int batch = 4 * THREAD; batch < end; batch += 4 * THREADS * BATCH) {
        x_t bits[BATCH][4];
        EACH(b, BATCH) bits[b] = load4_x(aligned + min(batch + 4 * THREADS * b, end - 1 & ~3));
        EACH(b, BATCH) EACH(c, 4) {
            Key key = key_of(bits[b][c]);
            int histogram = histogram_of(key), i = batch + 4 * THREADS * b + c;
            if (histogram >= 0 && uint(i - start) < uint(count)) {
                atomicAdd(histograms[histogram * DIGITS + byte_of(key, int(p.byte))], 1u);
            }
        }
    }
    barrier();

    bool has_candidates = false;
    for (int i = THREAD; i < RANKS * DIGITS; i += THREADS) {
        if (histograms[i] == 0u) continue;
        atomicAdd(Counter(address_counts(row * (RANKS * DIGITS) + i)).value, histograms[i]);
        has_candidates = true;
    }
    if (has_candidates) store_last_useful(group, int(p.byte));
}
