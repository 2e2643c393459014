// Step 3 of a radix sort pass: a stable scatter of a tile's elements by one digit. The tile is
// first sorted in shared memory, so that the stores coalesce. It stores the values if `sorted` is
// an operand, and their original indices if `order` is. `origins` has those indices from the
// previous pass, and `offsets` says where the tile's elements with each digit start in the row.
#include "sort/digits.glsl"
#include "sort/peers.glsl"
#include "sort/tile.glsl"

shared uint subgroup_counts[SUBGROUPS][DIGITS];
shared uint shifts[DIGITS];  // position in the row minus rank in the tile, modulo 2^32
shared x_t staged[TILE];

// Each subgroup loads a contiguous part of the tile, striped over its lanes. Stores are striped
// over the whole workgroup.
#define EACH_LOADED \
    [[ITEM_LOOPS]] for (int k = 0, i = SUBGROUP_ID * SUBGROUP * ITEMS + LANE; k < ITEMS; \
                        ++k, i += SUBGROUP)
#define EACH_STORED [[ITEM_LOOPS]] for (int k = 0, i = THREAD; k < ITEMS; ++k, i += THREADS)

// How many times this subgroup has seen the digit already, in earlier calls and in lower lanes.
uint rank_in_subgroup(uint digit) {
    LaneMask peers = peers_among(LaneMask(subgroupBallot(true)), digit, USED_DIGITS);
    uint earlier = subgroup_counts[SUBGROUP_ID][digit];
    uint lower_peers = count_lanes(peers & LaneMask(LOWER_LANES));
    subgroupBarrier();
    if (lower_peers == 0u) subgroup_counts[SUBGROUP_ID][digit] = earlier + count_lanes(peers);
    subgroupBarrier();
    return earlier + lower_peers;
}

// Turns `subgroup_counts` into offsets in the sorted tile, and fills `shifts`.
void scan_counts(uint offsets[DIGITS_PER_THREAD]) {
    uint starts[DIGITS_PER_THREAD];
    EACH_OWNED_DIGIT {
        starts[d] = 0u;
        [[unroll]] for (int subgroup = 0; subgroup < SUBGROUPS; ++subgroup) {
            starts[d] += subgroup_counts[subgroup][digit];
        }
    }
    scan_digits(starts);
    EACH_OWNED_DIGIT {
        shifts[digit] = offsets[d] - starts[d];
        [[unroll]] for (int subgroup = 0; subgroup < SUBGROUPS; ++subgroup) {
            uint count = subgroup_counts[subgroup][digit];
            subgroup_counts[subgroup][digit] = starts[d];
            starts[d] += count;
        }
    }
}

void run(index_t group) {
    Tile tile = tile_of(group);
    x_t bits[ITEMS];
    uint offsets[DIGITS_PER_THREAD], digits[ITEMS], ranks[ITEMS], targets[ITEMS];
    EACH_LOADED bits[k] = load_x(element_offset(tile, i));
    EACH_OWNED_DIGIT {
        offsets[d] = load_offsets(group * DIGITS + digit);
        [[unroll]] for (int subgroup = 0; subgroup < SUBGROUPS; ++subgroup) {
            subgroup_counts[subgroup][digit] = 0u;
        }
    }
    barrier();
    EACH_LOADED {
        // Padding gets the largest digit, so that it stays at the end.
        digits[k] = i < tile.count ? digit_of(bits[k]) : DIGITS - 1u;
        ranks[k] = rank_in_subgroup(digits[k]);
    }
    barrier();
    scan_counts(offsets);
    barrier();
    EACH_LOADED {
        ranks[k] += subgroup_counts[SUBGROUP_ID][digits[k]];
        staged[ranks[k]] = bits[k];
    }
    barrier();
    EACH_STORED {
        x_t moved = staged[i];
        targets[k] = shifts[digit_of(moved)] + uint(i);
#ifdef sorted_t
        if (i < tile.count) store_sorted(tile.row + index_t(targets[k]), moved);
#endif
    }

#ifdef order_t
    uint origins[ITEMS];
    if (p.byte == 0) {
        EACH_LOADED origins[k] = uint(tile.column + i);
    } else {
        EACH_LOADED origins[k] = load_origins(element_offset(tile, i));
    }
    barrier();
    EACH_LOADED staged[ranks[k]] = x_t(origins[k]);
    barrier();
    EACH_STORED if (i < tile.count) {
        store_order(tile.row + index_t(targets[k]), order_t(word_of(staged[i], 0)));
    }
#endif
}
