// Subgroup operations through shared memory, for a device that has only the basic ones, which is all
// that Vulkan 1.3 demands. A shuffle must name a lane that takes part; in the others, all lanes do.

shared uint offers[THREADS];

#define OWN_LANE gl_SubgroupInvocationID
#define OFFER_OF(lane) offers[gl_SubgroupID * SUBGROUP + (lane) % SUBGROUP]

// Lavapipe counts a subgroup's barrier as one of the workgroup, so subgroups that pass different
// numbers of them fall out of step. Its lanes move together anyway.
#if LAVAPIPE
#define meet_lanes subgroupMemoryBarrierShared
#else
#define meet_lanes subgroupBarrier
#endif

void offer_word(uint word) {
    meet_lanes();  // the last offers have been read
    OFFER_OF(OWN_LANE) = word;
    meet_lanes();
}

uint offered_by(uint x, uint lane) {
    offer_word(x);
    return OFFER_OF(lane);
}
int offered_by(int x, uint lane) { return int(offered_by(uint(x), lane)); }
float offered_by(float x, uint lane) { return uintBitsToFloat(offered_by(floatBitsToUint(x), lane)); }
uvec2 offered_by(uvec2 x, uint lane) { return uvec2(offered_by(x.x, lane), offered_by(x.y, lane)); }
vec2 offered_by(vec2 x, uint lane) { return uintBitsToFloat(offered_by(floatBitsToUint(x), lane)); }
#if HAS_FLOAT64
double offered_by(double x, uint lane) { return packDouble2x32(offered_by(unpackDouble2x32(x), lane)); }
#endif

uint sum_of_offers(uint x, uint lanes) {
    offer_word(x);
    uint sum = 0u;
    [[unroll]] for (uint lane = 0u; lane < SUBGROUP; ++lane) sum += lane < lanes ? OFFER_OF(lane) : 0u;
    return sum;
}
int sum_of_offers(int x, uint lanes) { return int(sum_of_offers(uint(x), lanes)); }

int largest_offer(int x) {
    offer_word(uint(x));
    [[unroll]] for (uint lane = 0u; lane < SUBGROUP; ++lane) x = max(x, int(OFFER_OF(lane)));
    return x;
}

uvec4 ballot_of_offers(bool vote) {
    offer_word(uint(vote));
    uvec4 votes = uvec4(0u);
    [[unroll]] for (uint lane = 0u; lane < SUBGROUP; ++lane) votes[lane / 32u] |= OFFER_OF(lane) << lane % 32u;
    return votes;
}

uint count_votes(uvec4 votes) {
    ivec4 counts = bitCount(votes);
    return uint(counts.x + counts.y + counts.z + counts.w);
}

uvec4 lower_lanes() {
    uvec4 firsts = uvec4(0u, 32u, 64u, 96u), within = uvec4(OWN_LANE / 32u * 32u);
    uvec4 partly = uvec4(equal(firsts, within)) * ((1u << OWN_LANE % 32u) - 1u);
    return mix(partly, uvec4(~0u), lessThan(firsts, within));
}

#define subgroupShuffle(x, lane) offered_by(x, uint(lane))
#define subgroupShuffleXor(x, bits) offered_by(x, OWN_LANE ^ uint(bits))
#define subgroupAdd(x) sum_of_offers(x, uint(SUBGROUP))
#define subgroupExclusiveAdd(x) sum_of_offers(x, OWN_LANE)
#define subgroupMax(x) largest_offer(x)
#define subgroupAny(vote) (sum_of_offers(uint(vote), uint(SUBGROUP)) != 0u)
#define subgroupAll(vote) (!subgroupAny(!(vote)))
#define subgroupBallot(vote) ballot_of_offers(vote)
#define subgroupBallotBitCount(votes) count_votes(votes)
#define LOWER_LANES lower_lanes()
