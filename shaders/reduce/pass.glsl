// One pass of a reduction over a row, which is the set of elements that give one result. The
// threads that share a row are its thread group. Each first accumulates its own steps (loads). The
// results are then combined by subgroup shuffles, and then through shared memory. The order is
// fixed, so the result is deterministic. vkarray/_compiler/unrolling.py repeats that order.
//
// vkarray/_compiler/reduction.py expands this file once per pass. It defines State, which holds the
// accumulators of all the pass's reductions, with `identity`, `combine` and `from_lane`. It also
// defines Inputs, one input value per reduction, with `load_inputs` and `map`.
//
//   PER_PASS(name)    appends the number of the pass to a name
//   READS_STATES      the input is the partial States that an earlier dispatch wrote
//   NEEDS_FIRST       `map` needs the row's first element
//   UNROLLED          the main loop takes four steps per iteration
//   SMALL_CODE        a step's code is small enough to be duplicated for that
//   BROADCAST_RESULT  every thread of the group needs the result
#include "reduce/row_slice.glsl"
#include "reduce/shuffle.glsl"

shared State PER_PASS(shared_states)[THREADS];

// One step as a State for each of the thread's ROWS rows. `first` holds each row's first element.
State[ROWS] load_and_map(RowSlice slice, Inputs first[VECTOR_SIZE], index_t step) {
    Location at = locate(step, KEPT, REDUCED);
#if READS_STATES
    return State[1](
        SavedState(element_address(p.x, slice.row.offset + at.offset, STATE_BYTES)).state);
#else
    Inputs values[VECTOR_SIZE] = PER_PASS(load_inputs)(slice, step, at);
    State s[USED_COMPONENTS];
    [[unroll]] for (int component = 0; component < USED_COMPONENTS; ++component) {
#if VECTOR_ACROSS_ROWS || VECTOR_SIZE == 1
        s[component] = map(values[component], first[component], at.index);
#else
        s[component] =
            map(values[component], first[0], at.index + component * p.vector_index_stride);
        if (component >= valid_components(slice, at)) s[component] = PER_PASS(identity)();
#endif
    }
#if VECTOR_ACROSS_ROWS || VECTOR_SIZE == 1
    return s;
#elif USED_COMPONENTS == 2
    return State[1](combine(s[0], s[1]));
#elif USED_COMPONENTS == 3
    return State[1](combine(combine(s[0], s[1]), s[2]));
#else
    return State[1](combine(combine(s[0], s[1]), combine(s[2], s[3])));
#endif
#endif
}

State[ROWS] combine_rows(State a[ROWS], State b[ROWS]) {
    [[unroll]] for (int k = 0; k < ROWS; ++k) a[k] = combine(a[k], b[k]);
    return a;
}

// Every thread of the workgroup must call this. Each group's first thread gets the result.
State combine_group(Worker worker, State s) {
    int stride = rank_stride();
    for (; stride < min(group_span(), SUBGROUP); stride *= 2) {
        s = combine(s, from_lane(s, gl_SubgroupInvocationID ^ stride));
    }
    if (stride < group_span()) {
        PER_PASS(shared_states)[worker.thread] = s;
        barrier();
        if (worker.rank == 0) {
            for (int other = stride; other < group_span(); other += stride) {
                s = combine(s, PER_PASS(shared_states)[worker.thread + other]);
            }
        }
        if (ROWS > 1 || BROADCAST_RESULT != 0) barrier();  // before the next writes
    }
#if BROADCAST_RESULT
    // Later work on the row needs the result in every thread, with the same bits.
    // `rank_mask` covers the bits of a thread index that hold its rank in the group.
    int rank_mask = group_span() - rank_stride();
    if (stride >= group_span()) return from_lane(s, gl_SubgroupInvocationID & ~rank_mask);
    PER_PASS(shared_states)[worker.thread] = s;
    barrier();
    s = PER_PASS(shared_states)[worker.thread & ~rank_mask];
    if (ROWS > 1) barrier();
#endif
    return s;
}

State[ROWS] PER_PASS(reduce_rows)(RowSlice slice) {
    State s[ROWS];
    [[unroll]] for (int k = 0; k < ROWS; ++k) s[k] = PER_PASS(identity)();
    index_t step = slice.begin;
    if (slice.has_row && step < slice.end) {
        Inputs first[VECTOR_SIZE];
#if NEEDS_FIRST
        first = PER_PASS(load_inputs)(slice, 0, Location(0, 0, 0));
#endif
        int step_stride = group_size();
#if UNROLLED
        // Four loads in flight hide the memory latency, and summing them as a tree shortens the
        // chain of sums.
        for (; step + 3 * step_stride < slice.end; step += 4 * step_stride) {
#if SMALL_CODE
            State a[ROWS] = load_and_map(slice, first, step);
            State b[ROWS] = load_and_map(slice, first, step + step_stride);
            State c[ROWS] = load_and_map(slice, first, step + 2 * step_stride);
            State d[ROWS] = load_and_map(slice, first, step + 3 * step_stride);
#else
            // The same sums from one copy of the code, which is quicker to compile.
            State a[ROWS], b[ROWS], c[ROWS], d[ROWS];
            [[dont_unroll]] for (int k = 0; k < 4; ++k) {
                a = b, b = c, c = d;
                d = load_and_map(slice, first, step + k * step_stride);
            }
#endif
            s = combine_rows(s, combine_rows(combine_rows(a, b), combine_rows(c, d)));
        }
#endif
        [[dont_unroll]] for (; step < slice.end; step += step_stride) {
            s = combine_rows(s, load_and_map(slice, first, step));
        }
    }
    [[unroll]] for (int k = 0; k < ROWS; ++k) s[k] = combine_group(slice.worker, s[k]);
    return s;
}
