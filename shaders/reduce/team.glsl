// A team is the threads of a workgroup that share one line of the input: the elements that make one
// result of a reduction, or one run of a scan. A long line is cut into parts, a workgroup for each.
//
// From its lowest bit, a thread's number holds `inner_bits` of its line, `team_bits` of its place in
// the team, and the rest of its line. So neighbours in memory go to neighbouring threads, whether
// the lines are rows (no inner bits) or columns.
#include "core/seat.glsl"
#include "reduce/state.glsl"

struct Seat {
    int thread;  // numbered subgroup by subgroup
    int member;  // of the team
    index_t line;
    index_t part;
};

shared State exchange[THREADS];

int team_size() { return 1 << int(p.team_bits); }

// From a thread to the next of its team, and past the last.
int member_stride() { return 1 << int(p.inner_bits); }
int team_reach() { return member_stride() * team_size(); }

Seat take_seat(index_t group) {
    Seat seat;
    index_t tile;
    seat.part = divmod(group, p.tiles, tile);
    seat.thread = SEAT;
    seat.member = (seat.thread >> int(p.inner_bits)) & (team_size() - 1);
    int inner = seat.thread & (member_stride() - 1);
    int outer = (seat.thread & -team_reach()) >> int(p.team_bits);
    seat.line = tile * (THREADS >> int(p.team_bits)) + outer + inner;
    return seat;
}
