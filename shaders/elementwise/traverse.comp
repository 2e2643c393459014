// Every elementwise kernel: a workgroup covers one tile of the result, and each thread calls the
// program's `evaluate` on four elements. A tile's sides are powers of two.
#include "elementwise/cursor.glsl"
#include "program"

void run(index_t group) {
    Cursor c;
    int thread = THREAD, sides = int(p.tile_sides);
    bool inside = true;
    [[unroll]] for (int axis = RANK - 1; axis >= 0; --axis) {
        index_t tile = group;
#if RANK > 1
        if (axis > 0) group = divmod(group, p.tiles[max(axis - 1, 0)], tile);
#endif
        int bits = sides & 15, within = thread & ((1 << bits) - 1);
        sides >>= 4;
        thread >>= bits;
        if (axis == LANE_AXIS) {
            // Without vector access, neighbouring threads should touch neighbouring elements.
            c.step = INTERLEAVED != 0 ? 1 << bits : 1;
            c.at[axis] = (tile << (bits + 2)) + (INTERLEAVED != 0 ? within : 4 * within);
            index_t left = p.shape[axis] - c.at[axis];
            c.lanes = 1 + int(left > c.step) + int(left > 2 * c.step) + int(left > 3 * c.step);
        } else {
            c.at[axis] = (tile << bits) + within;
        }
        inside = inside && c.at[axis] < p.shape[axis];
    }
    if (inside && thread == 0) evaluate(c);
}
