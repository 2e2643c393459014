// Evaluates a B-spline of order ORDER at one position for each element of the result, which has
// OUT_RANK axes. x holds its coefficients, with p.pad more at each end of its RANK axes. Any other
// axes of x are batch axes, which the result shares.
//
// It computes in value_t, whose real type is real_t. HAS_CVAL_TAPS says that the mode is
// "grid-constant". KEEPS_DTYPE says that x has the result's dtype. A thread takes COLUMNS results
// of each of its rows, which may be more than one only if the map is diagonal.
#include "core/each.glsl"
#include "interpolation/coordinates.glsl"

#define TAPS (ORDER + 1)  // along one axis; there are TAP_COUNT in all

// For each axis, the taps' weights and their offsets in x. The offset -1 stands for p.cval.
real_t weights[RANK][TAPS];
index_t offsets[RANK][TAPS];

void place_taps(Position at, int axis) {
    real_t t = at.fraction;
    index_t first = at.whole + p.pad - ORDER / 2, size = p.sizes[axis] + 2 * p.pad;
#if ORDER % 2 == 0  // the knots lie half-way between the samples
    first += index_t(t >= real_t(0.5));
    t += real_t(t >= real_t(0.5) ? -0.5 : 0.5);
#endif

#if ORDER == 1
    weights[axis][0] = real_t(1) - t;
    weights[axis][1] = real_t(1) - weights[axis][0];
#else
    // De Boor's recurrence, which raises the order by one at each step. Its divisions come first.
    real_t w[TAPS];
    w[0] = real_t(1) / real_t(FACTORIAL);
    EACH(below, ORDER) {
        w[below + 1] = t * w[below];
        EACH(back, below) {
            int k = below - back;
            w[k] = fma(t + real_t(back + 1), w[k - 1], (real_t(k + 1) - t) * w[k]);
        }
        w[0] *= real_t(1) - t;
    }
    weights[axis] = w;
#endif

    index_t taps[TAPS];
    EACH(k, TAPS) taps[k] = first + k;
    if (first < 0 || first + ORDER >= size) {
        EACH(k, TAPS) {
            index_t i = taps[k];
            taps[k] = HAS_CVAL_TAPS != 0 || p.mode == NEAREST
                ? clamp(i, 0, size - 1)
                : periodic_index(i, size, p.periods[axis], p.mode == REFLECT);
        }
    }
    EACH(k, TAPS) {
        bool is_cval = HAS_CVAL_TAPS != 0 && taps[k] != first + k;
        offsets[axis][k] = is_cval ? index_t(-1) : taps[k] * p.strides[axis];
    }
}

index_t add_offsets(index_t a, index_t b) {
    return HAS_CVAL_TAPS != 0 && (a | b) < 0 ? index_t(-1) : a + b;
}

value_t coefficient(index_t offset) {
    if (HAS_CVAL_TAPS != 0 && offset < 0) return p.cval;
    return value_t(load_x(offset));
}

// Moves `offset` to a tap of an axis, and returns its weight. Indexing by `tap` would take the
// arrays out of the registers.
real_t select_tap(inout index_t offset, int axis, int tap) {
    real_t weight = weights[axis][0];
    index_t step = offsets[axis][0];
    EACH(k, TAPS) {
        weight = k == tap ? weights[axis][k] : weight;
        step = k == tap ? offsets[axis][k] : step;
    }
    offset = add_offsets(offset, step);
    return weight;
}

#if ORDER <= 1
// Linear results are often half-way between two integers. These are SciPy's products and sums, in
// its order, so that they round the same way.
value_t interpolate(index_t batch) {
    value_t sum = value_t(0);
#if RANK <= 3
    [[unroll]]
#endif
    for (int corner = 0; corner < TAP_COUNT; ++corner) {
        index_t offset = batch;
        real_t factors[RANK];
        EACH(axis, RANK) {
            factors[axis] = select_tap(offset, axis, (corner >> (RANK - 1 - axis)) & 1);
        }
        value_t term = coefficient(offset);
        EACH(axis, RANK) term *= factors[axis];
        sum += term;
    }
    return sum;
}
#else
value_t sum_row(index_t row) {
    value_t sum = value_t(0);
    EACH(k, TAPS) {
        value_t value = coefficient(add_offsets(row, offsets[RANK - 1][k]));
        sum = fma(value_t(weights[RANK - 1][k]), value, sum);
    }
    return sum;
}

// The last UNROLLED_AXES, 1 or 2, are unrolled. One loop goes through the taps of the others.
value_t interpolate(index_t batch) {
    value_t sum = value_t(0);
    const uint BLOCKS = TAP_COUNT / (UNROLLED_AXES == 1 ? TAPS : TAPS * TAPS);
    [[dont_unroll]] for (uint block = 0u; block < BLOCKS; ++block) {
        index_t offset = batch;
        real_t weight = real_t(1);
        uint digits = block;
        EACH(axis, RANK - UNROLLED_AXES) {
            weight *= select_tap(offset, axis, int(digits % TAPS));
            digits /= TAPS;
        }
#if UNROLLED_AXES == 1
        value_t part = sum_row(offset);
#else
        value_t part = value_t(0);
        EACH(k, TAPS) {
            value_t row = sum_row(add_offsets(offset, offsets[RANK - 2][k]));
            part = fma(value_t(weights[RANK - 2][k]), row, part);
        }
#endif
        sum = fma(value_t(weight), part, sum);
    }
    return sum;
}
#endif

result_t to_result(value_t value) {
#if RESULT_IS_BOOL
    return abs(value) >= value_t(1);
#elif RESULT_IS_INTEGER
    // Halves round away from zero, and the result saturates.
    if (is_nan(value)) return result_t(0);
    if (value >= value_t(p.highest)) return p.highest;
    if (value <= value_t(p.lowest)) return p.lowest;
    // Adding 1/2 to a large float would round it to even.
    bool is_whole = abs(value) >= value_t(REAL_BITS == 32 ? 8388608.0 : 4503599627370496.0);
    return result_t(is_whole ? value : value + copy_sign(value_t(0.5), value));
#else
    return result_t(value);
#endif
}

// The result for the taps that have been placed.
result_t evaluate(index_t batch) {
#if ORDER == 0 && KEEPS_DTYPE  // value_t could round a large integer
    EACH(axis, RANK) batch = add_offsets(batch, offsets[axis][0]);
    return HAS_CVAL_TAPS != 0 && batch < 0 ? to_result(p.cval) : load_x(max(batch, 0));
#else
    return to_result(interpolate(batch));
#endif
}

// Places the taps of the axes from `first` up to `end`, or returns false if the result is p.cval.
bool place_axes(int first, int end, index_t index[OUT_RANK], index_t element) {
    bool is_inside = true;
    Position at[RANK];
    EACH(axis, RANK) if (axis >= first && axis < end) {
        is_inside = is_inside && locate(at[axis], axis, index, element);
        is_inside = is_inside && apply_mode(at[axis], axis);
    }
    if (!is_inside) return false;
    EACH(axis, RANK) if (axis >= first && axis < end) place_taps(at[axis], axis);
    return true;
}

#if COLUMNS == 1
void store_row(index_t index[OUT_RANK], index_t element, index_t batch) {
    bool is_inside = place_axes(0, RANK, index, element);
    store_result(element, is_inside ? evaluate(batch) : to_result(p.cval));
}
#else
// Under a diagonal map a column has the same taps in every row, so they are placed only once.
#define LAST (RANK - 1)
#define COLUMN_STEP (index_t(1) << int(p.tile_bits[LAST]))

real_t column_weights[COLUMNS][TAPS];
index_t column_offsets[COLUMNS][TAPS];
uint inside_columns;

void place_columns(index_t index[OUT_RANK]) {
    inside_columns = 0u;
    // A column that is outside keeps earlier offsets, so that its loads need no branch.
    EACH(k, TAPS) offsets[LAST][k] = 0;
    [[dont_unroll]] for (int column = 0; column < COLUMNS; ++column, index[LAST] += COLUMN_STEP) {
        start_estimates(index, 0);
        inside_columns |= uint(place_axes(LAST, RANK, index, 0)) << column;
        EACH(c, COLUMNS) if (c == column) {
            column_weights[c] = weights[LAST];
            column_offsets[c] = offsets[LAST];
        }
    }
}

void store_row(index_t index[OUT_RANK], index_t element, index_t batch) {
    result_t results[COLUMNS];
    EACH(c, COLUMNS) results[c] = to_result(p.cval);
    if (place_axes(0, LAST, index, element)) {
        EACH(c, COLUMNS) {
            weights[LAST] = column_weights[c];
            offsets[LAST] = column_offsets[c];
            result_t result = evaluate(batch);
            results[c] = (inside_columns >> c & 1u) != 0u ? result : results[c];
        }
    }
    EACH(c, COLUMNS) {
        index_t step = c * COLUMN_STEP;
        if (index[LAST] + step < p.shape[LAST]) store_result(element + step, results[c]);
    }
}
#endif

// A workgroup takes COLUMNS tiles side by side, and p.items such rows of tiles along ROW_AXIS.
// Their sides are 2^p.tile_bits, and p.groups_along counts the workgroups on each axis.
void run(index_t group) {
    index_t index[OUT_RANK], element = 0, batch = 0;
    int thread = THREAD;
    EACH(back, OUT_RANK) {
        int j = OUT_RANK - 1 - back, bits = int(p.tile_bits[j]);
        group = divmod(group, p.groups_along[j], index[j]);
        if (j == ROW_AXIS) index[j] *= p.items;
        if (back == 0) index[j] *= COLUMNS;
        index[j] = (index[j] << bits) + (thread & ((1 << bits) - 1));
        thread >>= bits;
    }
    bool exists = thread == 0;
    EACH(j, OUT_RANK) {
        exists = exists && index[j] < p.shape[j];
        element = element * p.shape[j] + index[j];
        batch += index[j] * p.batch_strides[j];
    }
    if (!exists) return;

    index_t row_step = index_t(1) << int(p.tile_bits[ROW_AXIS]);
    index_t end = min(index[ROW_AXIS] + p.items * row_step, p.shape[ROW_AXIS]);
#if COLUMNS > 1
    place_columns(index);
#endif
    start_estimates(index, row_step);
    [[dont_unroll]] for (; index[ROW_AXIS] < end; index[ROW_AXIS] += row_step) {
        store_row(index, element, batch);
        if (ONE_ROW != 0) return;  // so that the loop's state takes no registers
        element += row_step * (OUT_RANK > 1 ? p.shape[OUT_RANK - 1] : index_t(1));
        batch += row_step * p.batch_strides[ROW_AXIS];
        advance_estimates();
    }
}
