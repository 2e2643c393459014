// Counts the p.count elements of x in p.size bins, by atomics. A workgroup takes p.tile elements,
// and each thread has BATCH loads in flight. "bins" defines `prepare_bins` and `bin_of`.
#include "bins"
#include "core/each.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Counter { uint value; };

// With few bins, global atomics would contend, so each workgroup first counts in shared memory.
shared uint local_counts[LOCAL_COUNTERS];

void run(index_t group) {
    bool counts_locally = p.size <= LOCAL_COUNTERS;
    int local_bins = counts_locally ? int(p.size) : 0;
    for (int bin = THREAD; bin < local_bins; bin += THREADS) local_counts[bin] = 0u;
    prepare_bins();
    barrier();

    index_t first = group * p.tile;
    int count = int(min(p.tile, p.count - first));
    [[dont_unroll]] for (int i = THREAD; i < count; i += BATCH * THREADS) {
        x_t elements[BATCH];
        EACH(k, BATCH) elements[k] = load_x(first + min(i + k * THREADS, count - 1));
        EACH(k, BATCH) {
            index_t bin = bin_of(elements[k]);
            if (bin < 0 || i + k * THREADS >= count) continue;
            if (counts_locally) atomicAdd(local_counts[int(bin)], 1u);
            else atomicAdd(Counter(address_counts(bin)).value, 1u);
        }
    }
    barrier();

    for (int bin = THREAD; bin < local_bins; bin += THREADS) {
        uint local_count = local_counts[bin];
        if (local_count != 0u) atomicAdd(Counter(address_counts(bin)).value, local_count);
    }
}
