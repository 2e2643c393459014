// A reduction's input as an expression: from a place in the walk to the cursor that it is evaluated
// at. The walk counts lines and steps in row-major order, as if over the stored array.
#include "reduce/axes.glsl"
#include "elementwise/cursor.glsl"

x_t[4] evaluate(Cursor c);

void unravel(inout Cursor c, index_t count, const int first, const int end) {
    [[unroll]] for (int axis = end - 1; axis > first; --axis) {
        count = divmod(count, p.cursor_sizes[axis], c.at[axis]);
    }
    c.at[first] = count;
}

// `lane` moves on by elements, and stops at the last.
Cursor cursor_at(index_t line, index_t step, int lane) {
    if (LANES_KEPT != 0) line *= LANE_WIDTH;
    else step *= LANE_WIDTH;
    if (lane > 0 && LANES_KEPT != 0) line = min(line + lane, p.cursor_elements - 1);
    if (lane > 0 && LANES_KEPT == 0) step = min(step + lane, p.cursor_elements - 1);
    Cursor c;
    unravel(c, line, 0, CURSOR_KEPT);
    unravel(c, step, CURSOR_KEPT, RANK);
    c.step = 1;
    c.lanes = 1;
    return c;
}

x_t[LANES] load_step(index_t line, index_t step, index_t offset) {
#if LANES == 1
    return x_t[1](evaluate(cursor_at(line, step, 0))[0]);
#elif SCATTERED
    x_t values[4];
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        values[lane] = evaluate(cursor_at(line, step, lane))[0];
    }
    return values;
#else
#if TEXELS
    ivec3 texel = texel_at(offset);
    Cursor c;
    c.step = 1;
#if RANK == 4
    c.at[0] = divmod(texel.z, p.cursor_sizes[1], c.at[1]);
    c.at[1] *= 4;
    c.at[2] = texel.y;
    c.at[3] = texel.x;
#else
    c.at = index_t[2](texel.y, 4 * texel.x);
#endif
#else
    Cursor c = cursor_at(line, step, 0);
#endif
    c.lanes = LANE_WIDTH < 4 ? LANE_WIDTH : int(min(p.cursor_lanes - c.at[LANE_AXIS], 4));
    return evaluate(c);
#endif
}
