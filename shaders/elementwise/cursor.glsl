// Where a thread is: the first of its four elements, which follow one another along LANE_AXIS.

struct Cursor {
    index_t at[RANK];
    index_t step;  // from one lane to the next
    int lanes;     // how many of the four are elements
};

// False while a function runs on a lane that is no element, which must not report a fault.
bool live = true;

#define STRIDED 0
#define VECTOR 1
#define SPLAT 2
#define TEXEL 3

index_t offset_of(Cursor c, index_t strides[RANK]) {
    index_t offset = 0;
    [[unroll]] for (int axis = 0; axis < RANK; ++axis) offset += c.at[axis] * strides[axis];
    return offset;
}

// Lanes that are no elements repeat the last that is one, so loads need no branch.
index_t offset_of(Cursor c, index_t strides[RANK], int lane) {
    return offset_of(c, strides) + min(lane, c.lanes - 1) * c.step * strides[LANE_AXIS];
}
