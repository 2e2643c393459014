// From a count along some axes to a place in the input. The constants list the KEPT axes, then the
// REDUCED ones, each from the outermost.

struct Place {
    index_t offset;  // in the input
    index_t number;  // over kept axes, the offset in the result; over reduced ones, the index
    index_t lane;    // the coordinate along the axis that four lanes share
};

Place locate(index_t count, const int first, const int rank) {
    Place at = Place(0, 0, 0);
    [[unroll]] for (int k = rank - 1; k >= 0; --k) {
        index_t coordinate = count;
        if (k > 0) count = divmod(count, p.sizes[first + k], coordinate);
        at.offset += coordinate * p.offsets[first + k];
        at.number += coordinate * p.numbers[first + k];
#if LANES > 1
        at.lane += coordinate * p.lanes[first + k];
#endif
    }
    return at;
}
