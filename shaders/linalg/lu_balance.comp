// A team of p.lanes finds the shift of one row or column. Rows come first. The pass over columns
// counts their shifts in, and applies both. Columns from p.size on are right-hand sides.
#include "linalg/balance.glsl" a_t
#include "linalg/lanes.glsl"

void run(index_t group) {
    int lanes = int(p.lanes), seat = seat_in(lanes);
    index_t line, matrix = divmod(team_number(group, lanes), p.lines, line);
    index_t start = matrix * p.strides[0] + line * p.strides[1], shifts = matrix * p.shifts_stride;
    index_t count = matrix < p.matrices ? p.size : 0;

    ivec2 extent = ivec2(NO_EXPONENT);
    for (index_t i = seat; i < count; i += lanes) {
        int row_shift = COLUMNS != 0 ? load_shifts(shifts + i) : 0;
        extent = max(extent, extent_of(load_a(start + i * p.strides[2]), row_shift));
    }
    extent = team_max(extent, lanes);
    int shift = line < p.size ? top_shift(extent.x, a_t(0)) : middle_shift(extent, a_t(0));
    if (seat == 0 && count > 0) store_shifts(shifts + COLUMNS * p.size + line, shift);

#if COLUMNS
    for (index_t i = seat; i < count; i += lanes) {
        index_t at = start + i * p.strides[2];
        store_a(at, shifted(load_a(at), -load_shifts(shifts + i) - shift));
    }
#endif
}
