// Finds the lanes of a subgroup that hold the same number, like CUDA's __match_any_sync.

#ifndef LOWER_LANES
#define LOWER_LANES gl_SubgroupLtMask
#endif
#if SUBGROUP <= 32
#define LaneMask uint
uint count_lanes(LaneMask lanes) { return bitCount(lanes); }
int highest_lane(LaneMask lanes) { return findMSB(lanes); }
#else
#define LaneMask uvec4
uint count_lanes(LaneMask lanes) { return subgroupBallotBitCount(lanes); }
int highest_lane(LaneMask lanes) {
    ivec4 highest = findMSB(lanes) | ivec4(0, 32, 64, 96);  // an empty word stays -1
    return max(max(highest.x, highest.y), max(highest.z, highest.w));
}
#endif

// Those of `lanes` whose number equals this lane's, by one ballot for each bit below `limit`.
LaneMask peers_among(LaneMask lanes, uint number, uint limit) {
    [[unroll]] for (uint bit = 1u; bit < limit; bit *= 2u) {
        bool bit_is_set = (number & bit) != 0u;
        lanes &= LaneMask(subgroupBallot(bit_is_set)) ^ (bit_is_set ? 0u : ~0u);
    }
    return lanes;
}
