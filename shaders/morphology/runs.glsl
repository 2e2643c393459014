// The operand `runs` lists a structuring element as p.run_count horizontal runs. Each has its
// offset along every axis, and then its length, which is at most 32. The image's LEADING axes,
// which are all but the last, have p.sizes.
#include "morphology/rows.glsl"

struct Run { index_t row; index_t offset; int pixels; };

// A run of the structuring element, when that is centred on `row`.
Run load_run(index_t number, index_t row) {
    index_t at = number * (LEADING + 2), moved = 0, stride = 1;
    bool inside = true;
    [[unroll]] for (int axis = LEADING - 1; axis >= 0; --axis) {
        index_t coordinate;
        row = divmod(row, p.sizes[axis], coordinate);
        coordinate += load_runs(at + axis);
        inside = inside && coordinate >= 0 && coordinate < p.sizes[axis].value;
        moved += coordinate * stride;
        stride *= p.sizes[axis].value;
    }
    return Run(inside ? moved : index_t(-1), load_runs(at + LEADING), load_runs(at + LEADING + 1));
}
