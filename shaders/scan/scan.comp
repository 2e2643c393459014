// The running results of any reduction of shaders/reduce/, along one axis.
//
// A team works through its part of a line in rounds, four neighbouring elements to a member. If the
// line has several parts, `carries` holds what each ends with. The result is a texture like the
// input, or a dense array of shape (outer, p.result_length, p.inner), whose lines begin with
// p.initial if p.shift is 1.
#include "reduce/axes.glsl"
#include "reduce/team.glsl"

// A member holds a run of four States for each of its LINES, and moves them as that many quads.
#if LANES_KEPT
#define IN_QUAD(runs, quad, lane) runs[lane][quad]
#else
#define IN_QUAD(runs, quad, lane) runs[quad][lane]
#endif

// Where an element is, or the quad that holds it. Past the line's end the last one repeats, which
// is harmless: it comes after every result that is stored.
index_t offset_of(Place line, index_t at) {
    return line.offset + (min(at, p.count - 1) >> (LANES > LINES ? 2 : 0)) * p.stride;
}

State[LINES][4] load_runs(Place line, index_t at) {
    State runs[LINES][4];
#if LANES > 1
    [[unroll]] for (int quad = 0; quad < LINES; ++quad) {
        x_t values[4] = load_lanes(offset_of(line, at + quad));
        [[unroll]] for (int lane = 0; lane < 4; ++lane) {
            IN_QUAD(runs, quad, lane) = to_state(values[lane], values[lane], 0);
        }
    }
#else
    [[unroll]] for (int k = 0; k < 4; ++k) {
#if READS_STATES
        runs[0][k] = read_state(p.x, offset_of(line, at + k));
#else
        x_t value = load_x(offset_of(line, at + k));
        runs[0][k] = to_state(value, value, 0);
#endif
    }
#endif
    return runs;
}

// The number of a thread's k-th line among all the lines, or -1 for a lane that is no line.
index_t line_number(Place line, int k) {
#if LANES_KEPT
    return line.lane + k < p.lane_size ? line.number + k * p.lane_number : -1;
#else
    return line.number;
#endif
}

// Where the running result at `at` goes in a dense result.
index_t target_of(index_t number, index_t at) {
    index_t column, row = divmod(number, p.inner, column);
    return (row * p.result_length + p.shift + at) * p.inner.value + column;
}

void store_runs(Place line, index_t at, State runs[LINES][4]) {
#if WRITES_TEXELS || WRITES_VECTORS
    if (WRITES_TEXELS != 0 || LANES_KEPT != 0 || at + 4 <= p.count) {
        [[unroll]] for (int quad = 0; quad < LINES; ++quad) {
            result_t results[4];
            [[unroll]] for (int lane = 0; lane < 4; ++lane) {
                results[lane] = result_t(finish(IN_QUAD(runs, quad, lane)));
            }
#if WRITES_TEXELS
            ivec3 texel = texel_at(offset_of(line, at + quad));
            if (at + quad < p.count) store_texel_result(texel, results);
#else
            if (at + quad < p.count) store4_result(target_of(line.number, at + quad), results);
#endif
        }
        return;
    }
#endif
    [[unroll]] for (int k = 0; k < LINES; ++k) {
        index_t number = line_number(line, k);
        [[unroll]] for (int j = 0; j < 4; ++j) {
            if (number >= 0 && at + j < p.count) put(target_of(number, at + j), runs[k][j]);
        }
    }
}

#if REGROUPS
shared result_t passed[4 * THREADS];
shared index_t targets[THREADS];
shared int counts[THREADS];

// Runs that are not aligned would be stored in scraps, so a subgroup first deals them out again, and
// neighbouring lanes store neighbouring results. Every thread of the workgroup must call this.
void store_regrouped(Seat seat, index_t target, int count, State run[4]) {
    subgroupBarrier();
    [[unroll]] for (int j = 0; j < 4; ++j) passed[4 * seat.thread + j] = result_t(finish(run[j]));
    targets[seat.thread] = target;
    counts[seat.thread] = count;
    subgroupBarrier();
    int lane = int(gl_SubgroupInvocationID), j = lane & 3;
    [[unroll]] for (int turn = 0; turn < 4; ++turn) {
        int slot = 4 * (seat.thread - lane) + turn * SUBGROUP + lane, owner = slot >> 2;
        if (j < counts[owner]) store_result(targets[owner] + j, passed[slot]);
    }
}
#endif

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

    State carries[LINES];
    [[unroll]] for (int k = 0; k < LINES; ++k) {
        index_t number = line_number(line, k);
        carries[k] = identity();
        if (number >= 0 && seat.part > 0) {
            carries[k] = read_state(p.carries, (seat.part - 1) * p.all_lines + number);
        }
#if !WRITES_STATES && !WRITES_TEXELS
        if (p.shift != 0 && inside && number >= 0 && seat.part == 0 && seat.member == 0) {
            store_result(target_of(number, -1), result_t(p.initial));
        }
#endif
    }

    index_t begin = 4 * seat.part * p.part_steps, end = min(begin + 4 * p.part_steps, p.count);
    [[dont_unroll]] for (; begin < end; begin += 4 * team_size()) {
        index_t at = begin + 4 * seat.member;
        State runs[LINES][4] = load_runs(line, at);
        [[unroll]] for (int k = 0; k < LINES; ++k) {
            [[unroll]] for (int j = 1; j < 4; ++j) runs[k][j] = combine(runs[k][j - 1], runs[k][j]);
            State before = scan_team(seat, runs[k][3], carries[k]);
            [[unroll]] for (int j = 0; j < 4; ++j) runs[k][j] = combine(before, runs[k][j]);
        }
#if REGROUPS
        int count = inside ? int(min(p.count - at, 4)) : 0;
        store_regrouped(seat, target_of(line.number, at), count, runs[0]);
#else
        if (inside) store_runs(line, at, runs);
#endif
    }
}
