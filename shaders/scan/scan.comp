// The running results of any reduction of shaders/reduce/, along one axis.
//
// A team works through its part of a line in rounds, four neighbouring elements to a member. If the
// line has several parts, `carries` holds what each ends with. The result is a dense array of shape
// (outer, p.result_length, p.inner), whose lines begin with p.initial if p.shift is 1.
#include "reduce/axes.glsl"
#include "reduce/team.glsl"

// Elements past the line's end repeat its last ones. They come after every result that is stored.
State[4] load_run(index_t origin, index_t at) {
    State s[4];
#if LANES > 1
    x_t values[4] = load4_x(origin + min(at, (p.count - 1) & ~3));
    [[unroll]] for (int k = 0; k < 4; ++k) s[k] = to_state(values[k], values[k], at + k);
#else
    [[unroll]] for (int k = 0; k < 4; ++k) {
        index_t offset = origin + min(at + k, p.count - 1) * p.stride;
#if READS_STATES
        s[k] = read_state(p.x, offset);
#else
        x_t value = load_x(offset);
        s[k] = to_state(value, value, at + k);
#endif
    }
#endif
    return s;
}

void store_run(index_t origin, index_t at, State s[4]) {
#if VECTOR_STORES
    if (at + 4 <= p.count) {
        result_t results[4];
        [[unroll]] for (int k = 0; k < 4; ++k) results[k] = result_t(finish(s[k]));
        store4_result(origin + at, results);
        return;
    }
#endif
    [[unroll]] for (int k = 0; k < 4; ++k) {
        if (at + k < p.count) put(origin + (at + k) * p.inner.value, s[k]);
    }
}

// Returns `carry` combined with the `own` of every earlier member, and advances it past them all.
// Every thread of the workgroup must call this.
State scan_team(Seat seat, State own, inout State carry) {
    // A crew is the members that share a subgroup.
    int step = member_stride(), crew_reach = clamp(SUBGROUP, step, team_reach());
    int lane = int(gl_SubgroupInvocationID), within = seat.thread & (crew_reach - 1);
    for (int stride = step; stride < crew_reach; stride *= 2) {
        State earlier = from_lane(own, max(lane - stride, 0));
        if (within >= stride) own = combine(earlier, own);
    }
    State in_crew = from_lane(own, max(lane - step, 0)), before = carry;

    int to_last = crew_reach - step;
    if (crew_reach == team_reach()) {
        carry = combine(carry, from_lane(own, lane | to_last));
    } else {
        exchange[seat.thread] = own;
        barrier();
        int last = (seat.thread & ~(team_reach() - crew_reach)) | to_last;
        State crews = identity();
        for (int crew = last; crew < last + team_reach(); crew += crew_reach) {
            if (crew == (seat.thread | to_last)) before = combine(carry, crews);
            crews = combine(crews, exchange[crew]);
        }
        carry = combine(carry, crews);
        barrier();  // before the next round's writes
    }
    return within >= step ? combine(before, in_crew) : before;
}

void run(index_t group) {
    Seat seat = take_seat(group);
    // Threads past the last line repeat it, since they must reach the barriers, but store nothing.
    bool inside = seat.line < p.lines;
    Place line = locate(min(seat.line, p.lines - 1), 0, KEPT);
    index_t column, row = divmod(line.number, p.inner, column);
    index_t target = row * p.result_length * p.inner.value + column;
#if !WRITES_STATES
    if (p.shift != 0 && inside && seat.part == 0 && seat.member == 0) {
        store_result(target, result_t(p.initial));
    }
#endif
    target += p.shift * p.inner.value;

    State carry = identity();
    if (seat.part > 0) carry = read_state(p.carries, (seat.part - 1) * p.lines + line.number);
    index_t begin = 4 * seat.part * p.part_steps, end = min(begin + 4 * p.part_steps, p.count);
    [[dont_unroll]] for (; begin < end; begin += 4 * team_size()) {
        index_t at = begin + 4 * seat.member;
        State s[4] = load_run(line.offset, at);
        [[unroll]] for (int k = 1; k < 4; ++k) s[k] = combine(s[k - 1], s[k]);
        State before = scan_team(seat, s[3], carry);
        [[unroll]] for (int k = 0; k < 4; ++k) s[k] = combine(before, s[k]);
        if (inside) store_run(target, at, s);
    }
}
