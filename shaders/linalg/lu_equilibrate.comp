// Equilibrates matrices before LU: divides each row and column by 2^shift, to bring it near 1. A
// group of p.group_size threads finds the shift of one vector: a column if IS_COLUMN_PASS is set,
// and otherwise a row. The row pass runs first and only stores its shifts. The column pass takes
// those into account, and applies both shifts to the matrix.
//
// A matrix has p.vectors vectors of p.size elements, and p.strides is (matrix, vector, element).
// Vectors from p.first_centered on are scaled as right-hand sides are. `shifts` has those of the
// rows, then the columns.
#include "linalg/equilibrate.glsl" a_t
#include "linalg/thread_group.glsl"

void run(index_t group) {
    int group_size = int(p.group_size), lane = lane_in_group(group_size);
    index_t vector, matrix = divmod(thread_group_index(group, group_size), p.vectors, vector);
    index_t start = matrix * p.strides[0] + vector * p.strides[1];
    index_t shifts_start = matrix * p.shifts_stride;
    index_t count = matrix < p.matrices ? p.size : 0;

    ivec2 range = ivec2(NO_EXPONENT);
    for (index_t i = lane; i < count; i += group_size) {
        int row_shift = IS_COLUMN_PASS != 0 ? load_shifts(shifts_start + i) : 0;
        range = max(range, exponent_range(load_a(start + i * p.strides[2]), row_shift));
    }
    range = group_max(range, group_size);
    int shift = vector < p.first_centered ? normalizing_shift(range.x, a_t(0))
                                          : centering_shift(range, a_t(0));
    if (lane == 0 && count > 0) {
        store_shifts(shifts_start + IS_COLUMN_PASS * p.size + vector, shift);
    }

#if IS_COLUMN_PASS
    for (index_t i = lane; i < count; i += group_size) {
        index_t at = start + i * p.strides[2];
        store_a(at, times_pow2(load_a(at), -load_shifts(shifts_start + i) - shift));
    }
#endif
}
