// One level of the scan that carries a filter's state from chunk to chunk: s <- power * s + state.
// It works in double-double arithmetic, since the terms may be far larger than their sum.
//
// Each signal has p.count vectors of STATES real numbers in `states`, and a vector in `totals` for
// each run of RUN of them. STATES threads walk along a run, with a row of `power` each.
//
// On the way up, a run starts from zero and stores its last s in `totals`. On the way down (p.down)
// it starts from `totals`, or from zero if it is the only run, and replaces each vector in `states`
// by the s before it.
//
// Low words lie p.states_low and p.totals_low after the high ones. The first may be 0, for none.
#include "math/double_double.glsl" states_t

#define Wide JOIN(double_double, WORD_BITS)
#define RUNS_PER_GROUP (THREADS / STATES)

shared Wide vectors[2][THREADS];

Wide state_at(index_t i) {
    return Wide(load_states(i), p.states_low != 0 ? load_states(i + p.states_low) : states_t(0));
}

void run(index_t group) {
    int row = THREAD % STATES, slot = min(THREAD / STATES, RUNS_PER_GROUP - 1);
    index_t id = group * RUNS_PER_GROUP + THREAD / STATES, run_in_signal;
    bool is_used = THREAD / STATES < RUNS_PER_GROUP && id < p.all_runs;
    id = min(id, p.all_runs - 1);
    index_t signal = divmod(id, p.runs, run_in_signal), first = run_in_signal * RUN;
    index_t at = (signal * p.count + first) * STATES + row, total = id * STATES + row;
    int count = int(min(p.count - first, index_t(RUN)));

    Wide power[STATES], s = Wide(0, 0), next = state_at(at);
    [[unroll]] for (int k = 0; k < STATES; ++k) {
        power[k] = Wide(load_power(row * STATES + k), load_power((STATES + row) * STATES + k));
    }
    if (p.down != 0 && p.runs.value > 1) {
        s = Wide(load_totals(total), load_totals(total + p.totals_low));
    }
    [[dont_unroll]] for (int i = 0; i < min(p.count, index_t(RUN)); ++i, at += STATES) {
        Wide sum = next;
        if (i + 1 < count) next = state_at(at + STATES);
        if (p.down != 0 && is_used && i < count) {
            store_states(at, s.hi);
            if (p.states_low != 0) store_states(at + p.states_low, s.lo);
        }
        vectors[i & 1][THREAD] = s;
        barrier();
        [[unroll]] for (int k = 0; k < STATES; ++k) {
            Wide term = dd_mul(power[k], vectors[i & 1][slot * STATES + k]);
            Wide high = two_sum(sum.hi, term.hi);
            sum = Wide(high.hi, sum.lo + (high.lo + term.lo));
        }
        s = two_sum(sum.hi, sum.lo);
    }
    if (p.down == 0 && is_used) {
        store_totals(total, s.hi);
        store_totals(total + p.totals_low, s.lo);
    }
}
