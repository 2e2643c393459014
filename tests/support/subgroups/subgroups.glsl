// Emulates subgroups of SUBGROUP lanes on a device with smaller ones, through shared memory.
// emulation.py redirects each built-in to the emulated_ name here.
#if THREADS % SUBGROUP != 0
#error "a shader that uses subgroups needs whole ones"
#endif

#define REAL_THREAD gl_LocalInvocationIndex
// THREAD is scrambled, since Vulkan does not tie it to the lanes.
#define emulated_gl_LocalInvocationIndex ((37u * REAL_THREAD + 5u) % THREADS)
#define emulated_gl_SubgroupID (REAL_THREAD / SUBGROUP)
#define emulated_gl_SubgroupInvocationID (REAL_THREAD % SUBGROUP)
#define emulated_gl_SubgroupLtMask lanes_below()

// Sends alternate between two slots, so that one barrier for each is enough.
shared uvec4 mailbox[2][THREADS];
// The barrier arrivals so far. A thread waits until the count reaches its `arrivals_due`.
shared uint arrivals[THREADS / SUBGROUP];
uint arrivals_due = 0u, mailbox_slot = 0u;
// Bounds the spin loops. If some threads never arrive, the results are wrong but nothing hangs.
int spins_left = 1 << 20;

#if SERIAL_THREADS
// SERIAL_THREADS is for lavapipe. It runs a few threads up to their next barrier, whichever that
// is, and then the next few. So a plain barrier synchronises a subgroup, and a workgroup barrier
// must count the threads that have arrived.
void emulated_subgroupBarrier() { barrier(); }

void emulated_barrier() {
    arrivals_due += THREADS;
    atomicAdd(arrivals[0], 1u);
    do barrier(); while (atomicOr(arrivals[0], 0u) < arrivals_due && --spins_left > 0);
}
#else
void emulated_barrier() { barrier(); }

void emulated_subgroupBarrier() {
    arrivals_due += SUBGROUP;
    memoryBarrierShared();
    atomicAdd(arrivals[REAL_THREAD / SUBGROUP], 1u);
    while (atomicOr(arrivals[REAL_THREAD / SUBGROUP], 0u) < arrivals_due && --spins_left > 0) {}
    if (spins_left > 0) spins_left = 1 << 20;
    memoryBarrierShared();
}
#endif
#define emulated_subgroupMemoryBarrierShared emulated_subgroupBarrier

void emulated_main();

void main() {
    if (REAL_THREAD < THREADS / SUBGROUP) arrivals[REAL_THREAD] = 0u;
    barrier();
    emulated_main();
#if SERIAL_THREADS
    emulated_barrier();  // lavapipe ends a workgroup when its first threads end
#endif
}

// Every lane calls this, and may then `receive` what the others sent.
void send(uvec4 words) {
    mailbox_slot ^= 1u;
    mailbox[mailbox_slot][REAL_THREAD] = words;
    emulated_subgroupBarrier();
}

uvec4 receive(uint lane) {
    return lane < SUBGROUP
        ? mailbox[mailbox_slot][REAL_THREAD / SUBGROUP * SUBGROUP + lane] : uvec4(~0u);
}

// Defines a type's shuffles. `encoded` turns `x` into words, and `decoded` turns `words` back.
#define SHUFFLES(type, encoded, decoded) \
    type emulated_subgroupShuffle(type x, uint lane) { \
        send(uvec4(uvec2(encoded), 0, 0)); \
        uvec2 words = receive(lane).xy; \
        return type(decoded); \
    } \
    type emulated_subgroupShuffleXor(type x, uint bits) { \
        return emulated_subgroupShuffle(x, REAL_THREAD % SUBGROUP ^ bits); \
    }
SHUFFLES(int, x, words)
SHUFFLES(uint, x, words)
SHUFFLES(uvec2, x, words)
SHUFFLES(float, floatBitsToUint(x), uintBitsToFloat(words))
SHUFFLES(vec2, floatBitsToUint(x), uintBitsToFloat(words))
#if HAS_FLOAT64
SHUFFLES(double, unpackDouble2x32(x), packDouble2x32(words))
#define emulated_subgroupBroadcastFirst(x) emulated_subgroupShuffle(x, 0u)
#endif

// Defines a subgroup reduction. `step` combines each lane's value, `other`, into `result`.
#define FOLD(name, type, result_type, start, step) \
    result_type emulated_##name(type x) { \
        send(uvec4(x)); \
        result_type result = start; \
        [[dont_unroll]] for (uint lane = 0u; lane < SUBGROUP; ++lane) { \
            type other = type(receive(lane).x); \
            step; \
        } \
        return result; \
    }
FOLD(subgroupAdd, int, int, 0, result += other)
FOLD(subgroupMax, int, int, x, result = max(result, other))
FOLD(subgroupExclusiveAdd, uint, uint, 0u, result += lane < REAL_THREAD % SUBGROUP ? other : 0u)
FOLD(subgroupAll, bool, bool, true, result = result && other)
FOLD(subgroupAny, bool, bool, false, result = result || other)
float emulated_subgroupAdd(float x) {
    for (uint bits = 1u; bits < SUBGROUP; bits *= 2u) x += emulated_subgroupShuffleXor(x, bits);
    return x;
}
FOLD(subgroupBallot, bool, uvec4, uvec4(0), result[lane / 32] |= uint(other) << lane % 32)

uint emulated_subgroupBallotBitCount(uvec4 lanes) {
    ivec4 counts = bitCount(lanes);
    return counts.x + counts.y + counts.z + counts.w;
}

uvec4 lanes_below() {
    ivec4 counts = int(REAL_THREAD % SUBGROUP) - ivec4(0, 32, 64, 96);
    return mix((uvec4(1) << clamp(counts, 0, 31)) - 1u, uvec4(~0u), greaterThan(counts, ivec4(31)));
}
