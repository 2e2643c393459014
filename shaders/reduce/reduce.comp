// One pass of any reduction. Each team combines one part of a line: first every member for itself,
// then across the subgroup, then through shared memory. The order is fixed, and so are the bits.
#include "reduce/axes.glsl"
#include "reduce/team.glsl"
#include "program"

#if !COMPUTED
x_t[LANES] load_step(index_t line, index_t step, index_t offset) { return load_lanes(offset); }
#endif

State[LINES] take_step(index_t line, index_t origin, x_t first[LANES], index_t step) {
    Place at = locate(step, KEPT, REDUCED);
#if READS_STATES
    return State[1](read_state(p.x, origin + at.offset));
#else
    x_t values[LANES] = load_step(line, step, origin + at.offset);
    State s[LANE_WIDTH];
    [[unroll]] for (int lane = 0; lane < LANE_WIDTH; ++lane) {
#if LANES_KEPT || LANES == 1
        s[lane] = to_state(values[lane], first[lane], at.number);
#else
        s[lane] = to_state(values[lane], first[0], at.number + lane * p.lane_number);
        if (RAGGED != 0 && at.lane + lane >= p.lane_size) s[lane] = identity();
#endif
    }
#if LANES_KEPT || LANES == 1
    return s;
#elif LANE_WIDTH == 2
    return State[1](combine(s[0], s[1]));
#elif LANE_WIDTH == 3
    return State[1](combine(combine(s[0], s[1]), s[2]));
#else
    return State[1](combine(combine(s[0], s[1]), combine(s[2], s[3])));
#endif
#endif
}

State[LINES] combine_lines(State a[LINES], State b[LINES]) {
    [[unroll]] for (int k = 0; k < LINES; ++k) a[k] = combine(a[k], b[k]);
    return a;
}

// Every thread of the workgroup must call this. Each team's first member gets the result.
State combine_team(Seat seat, State s) {
    int stride = member_stride();
    for (; stride < min(team_reach(), SUBGROUP); stride *= 2) {
        s = combine(s, from_lane(s, gl_SubgroupInvocationID ^ stride));
    }
    if (stride < team_reach()) {
        exchange[seat.thread] = s;
        barrier();
        if (seat.member == 0) {
            for (int other = stride; other < team_reach(); other += stride) {
                s = combine(s, exchange[seat.thread + other]);
            }
        }
        if (LINES > 1) barrier();  // before the next line's writes
    }
    return s;
}

void run(index_t group) {
    Seat seat = take_seat(group);
    bool inside = seat.line < p.lines;
    Place line = locate(seat.line, 0, KEPT);
    index_t step = seat.part * p.part_steps + seat.member;
    index_t end = min((seat.part + 1) * p.part_steps, p.steps);

    State s[LINES];
    [[unroll]] for (int k = 0; k < LINES; ++k) s[k] = identity();
    if (inside && step < end) {
        x_t first[LANES] = load_step(seat.line, 0, line.offset);
        int team = team_size();
#if UNROLLED
        // Four loads in flight hide the memory's latency, and make the chain of sums shorter.
        for (; step + 3 * team < end; step += 4 * team) {
            State a[LINES] = take_step(seat.line, line.offset, first, step);
            State b[LINES] = take_step(seat.line, line.offset, first, step + team);
            State c[LINES] = take_step(seat.line, line.offset, first, step + 2 * team);
            State d[LINES] = take_step(seat.line, line.offset, first, step + 3 * team);
            s = combine_lines(s, combine_lines(combine_lines(a, b), combine_lines(c, d)));
        }
#endif
        [[dont_unroll]] for (; step < end; step += team) {
            s = combine_lines(s, take_step(seat.line, line.offset, first, step));
        }
    }

    [[unroll]] for (int k = 0; k < LINES; ++k) {
        State total = combine_team(seat, s[k]);
        index_t target = seat.part * p.results + line.number;
#if LANES_KEPT
        inside = inside && line.lane + k < p.lane_size;
        target += k * p.lane_number;
#endif
        if (inside && seat.member == 0) put(target, total);
    }
}
