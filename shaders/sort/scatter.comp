// Moves each element of a tile to its place in the order of one digit, keeping ties in order. The
// tile is first sorted in shared memory, so that the stores come in runs.
#include "sort/digits.glsl"
#include "sort/tile.glsl"

shared uint team_counts[TEAMS][DIGITS];
shared uint shifts[DIGITS];  // from a place in the sorted tile to one in the row, modulo 2^32
shared x_t staged[TILE];

// A subgroup reads a stretch of the tile, one element a lane at a time. Stores go by thread.
#define EACH_READ \
    [[ITEM_LOOPS]] for (int k = 0, i = TEAM * SUBGROUP * ITEMS + LANE; k < ITEMS; ++k, i += SUBGROUP)
#define EACH_STORED [[ITEM_LOOPS]] for (int k = 0, i = THREAD; k < ITEMS; ++k, i += THREADS)

#ifndef LOWER_LANES
#define LOWER_LANES gl_SubgroupLtMask
#endif
#if SUBGROUP <= 32
#define Lanes uint
uint count_lanes(Lanes lanes) { return bitCount(lanes); }
#else
#define Lanes uvec4
uint count_lanes(Lanes lanes) { return subgroupBallotBitCount(lanes); }
#endif

// How often this subgroup has met the digit before, in earlier calls and in lower lanes.
uint rank_in_team(uint digit) {
    Lanes peers = Lanes(subgroupBallot(true));
    [[unroll]] for (uint bit = 1u; bit < DIGITS; bit *= 2u) {
        bool set = (digit & bit) != 0u;
        peers &= Lanes(subgroupBallot(set)) ^ (set ? 0u : ALL_ONES);
    }
    uint earlier = team_counts[TEAM][digit], lower = count_lanes(peers & Lanes(LOWER_LANES));
    subgroupBarrier();
    if (lower == 0u) team_counts[TEAM][digit] = earlier + count_lanes(peers);
    subgroupBarrier();
    return earlier + lower;
}

// Turns `team_counts` into places in the sorted tile, and fills `shifts`.
void place_digits(uint offsets[OWNED]) {
    uint starts[OWNED];
    EACH_OWNED_DIGIT {
        starts[own] = 0u;
        [[unroll]] for (int team = 0; team < TEAMS; ++team) starts[own] += team_counts[team][digit];
    }
    scan_digits(starts);
    EACH_OWNED_DIGIT {
        shifts[digit] = offsets[own] - starts[own];
        [[unroll]] for (int team = 0; team < TEAMS; ++team) {
            uint count = team_counts[team][digit];
            team_counts[team][digit] = starts[own];
            starts[own] += count;
        }
    }
}

void run(index_t group) {
    Tile tile = tile_of(group);
    x_t bits[ITEMS];
    uint offsets[OWNED], digits[ITEMS], places[ITEMS], targets[ITEMS];
    EACH_READ bits[k] = load_x(position(tile, i));
    EACH_OWNED_DIGIT {
        offsets[own] = load_offsets(group * DIGITS + digit);
        [[unroll]] for (int team = 0; team < TEAMS; ++team) team_counts[team][digit] = 0u;
    }
    barrier();
    EACH_READ {
        // What lies past the end takes the last digit, so it stays past the end.
        digits[k] = i < tile.count ? digit_of(bits[k]) : DIGITS - 1u;
        places[k] = rank_in_team(digits[k]);
    }
    barrier();
    place_digits(offsets);
    barrier();
    EACH_READ {
        places[k] += team_counts[TEAM][digits[k]];
        staged[places[k]] = bits[k];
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
        EACH_READ origins[k] = uint(tile.column + i);
    } else {
        EACH_READ origins[k] = load_origins(position(tile, i));
    }
    barrier();
    EACH_READ staged[places[k]] = x_t(origins[k]);
    barrier();
    EACH_STORED if (i < tile.count) {
        store_order(tile.row + index_t(targets[k]), order_t(word_of(staged[i], 0)));
    }
#endif
}
