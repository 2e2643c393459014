// A deterministic weighted histogram. A workgroup adds the weights of p.tile elements into at most
// SLOTS sums in shared memory. Atomics would add in a different order on each run. Instead, a
// subgroup first totals its weights for each bin, and then the subgroups take turns to add those.
//
// There are p.count elements and p.size bins, and each thread has BATCH loads in flight. "bins"
// defines `prepare_bins` and `bin_of`.
#include "bins"
#include "core/each.glsl"
#include "core/thread_index.glsl"
#include "reduce/shuffle.glsl"
#include "sort/peers.glsl"

shared sums_t sums[SLOTS];

// Totals the weights of lanes with the same bin, in the highest of them. Returns true in that lane.
bool total_in_subgroup(int bin, inout sums_t weight) {
    LaneMask peers = peers_among(LaneMask(subgroupBallot(bin >= 0)), uint(bin), SLOTS);
    // A prefix sum over the list of peers, by pointer jumping.
    int previous = bin >= 0 ? highest_lane(peers & LaneMask(LOWER_LANES)) : -1;
    [[dont_unroll]] while (subgroupAny(previous >= 0)) {
        uint lane = uint(max(previous, 0));
        sums_t total = weight + from_lane(weight, lane);
        int next_previous = from_lane(previous, lane);
        weight = previous >= 0 ? total : weight;
        previous = previous >= 0 ? next_previous : -1;
    }
    return bin >= 0 && highest_lane(peers) == int(gl_SubgroupInvocationID);
}

void run(index_t group) {
    for (int bin = THREAD; bin < p.size; bin += THREADS) sums[bin] = sums_t(0);
    prepare_bins();
    barrier();

    index_t first = group * p.tile;
    int count = int(min(p.tile, p.count - first));
    [[dont_unroll]] for (int start = 0; start < count; start += BATCH * THREADS) {
        int i = start + THREAD_INDEX;
        x_t elements[BATCH];
        sums_t weights[BATCH];
        EACH(k, BATCH) {
            index_t at = first + min(i + k * THREADS, count - 1);
            elements[k] = load_x(at);
            weights[k] = load_weights(at);
        }
        EACH(k, BATCH) {
            int bin = int(bin_of(elements[k]));
            bool adds = total_in_subgroup(i + k * THREADS < count ? bin : -1, weights[k]);
            EACH(turn, THREADS / SUBGROUP) {
                if (adds && gl_SubgroupID == turn) sums[bin] += weights[k];
                barrier();
            }
        }
    }

    for (int bin = THREAD; bin < p.size; bin += THREADS) {
        store_sums(group * p.size + bin, sums[bin]);
    }
}
