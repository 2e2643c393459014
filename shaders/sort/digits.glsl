// Tables with an entry for each of the DIGITS values of a byte. A thread owns a few neighbours.

// Scans follow the order of subgroups and their lanes, which need not be that of THREAD.
#define LANE int(gl_SubgroupInvocationID)
#define TEAM int(gl_SubgroupID)
#define TEAMS (THREADS / SUBGROUP)
#define OWNED (DIGITS / THREADS)
#define EACH_OWNED_DIGIT \
    [[unroll]] for (int own = 0, digit = (TEAM * SUBGROUP + LANE) * OWNED; own < OWNED; ++own, ++digit)

shared uint team_totals[TEAMS];

// Replaces each digit's count by the sum for all lower digits. Every thread calls this, once.
void scan_digits(inout uint counts[OWNED]) {
    uint total = 0u;
    EACH_OWNED_DIGIT total += counts[own];
    uint sum = subgroupExclusiveAdd(total);
    if (LANE == SUBGROUP - 1) team_totals[TEAM] = sum + total;
    barrier();
    [[unroll]] for (int team = 0; team < TEAMS - 1; ++team) sum += team < TEAM ? team_totals[team] : 0u;
    EACH_OWNED_DIGIT {
        uint count = counts[own];
        counts[own] = sum;
        sum += count;
    }
}
