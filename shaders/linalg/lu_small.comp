// A team of SIZE lanes balances and factors one small matrix, with a row in each lane's registers.
// It then solves for each column of b or, without b, leaves what the determinant needs.
// Rows never move: each notes the step at which it was the pivot's.
#include "linalg/elimination.glsl" a_t
#include "linalg/lanes.glsl"

#define T a_t

void run(index_t group) {
    int n = int(p.size), row = seat_in(SIZE);
    index_t matrix = team_number(group, SIZE);
    bool live = matrix < p.matrices && row < n;
    index_t a_row = matrix * p.a_strides[0] + row * p.a_strides[1];

    T x[SIZE];
    int greatest = NO_EXPONENT, column_shift = 0;
    EACH(k, SIZE) x[k] = live && k < n ? load_a(a_row + k * p.a_strides[2]) : T(0);
    EACH(k, SIZE) greatest = max(greatest, exponent_of(x[k]));
    int row_shift = top_shift(greatest, T(0));
    EACH(k, SIZE) {
        int shift = top_shift(team_max(extent_of(x[k], row_shift).x, SIZE), T(0));
        x[k] = shifted(x[k], -row_shift - shift);
        if (k == row) column_shift = shift;
    }

    int step = SIZE;
    uint owners[SIZE], waiting = ~0u;
    T diagonal = T(0);
    bool odd = false;
    EACH(j, SIZE) if (j < n) {
        int size = step == SIZE && row < n ? size_bits(x[j]) : -1;
        int winner = bidder(team_max(bid(size, row, SIZE), SIZE), SIZE);
        owners[j] = teammate(winner, SIZE);
        if (row == winner) {
            step = j;
            diagonal = x[j];
            odd = (bitCount(waiting & ((1u << row) - 1u)) & 1) != 0;
        }
        waiting &= ~(1u << winner);
        T multiple = quotient(x[j], as_pivot(from_lane(x[j], owners[j])));
        if (step > j) x[j] = multiple;
        [[unroll]] for (int k = j + 1; k < SIZE; ++k) {
            T above = from_lane(x[k], owners[j]);
            if (step > j) x[k] -= times(multiple, above);
        }
    }

#ifdef b_t
    if (live && vanishes(diagonal)) report(matrix, step);
    Pivot pivot = as_pivot(diagonal);
    index_t b_row = matrix * p.b_strides[0] + row * p.b_strides[1];
    for (int column = 0; column < p.columns; ++column) {
        T y = live ? load_b(b_row + column * p.b_strides[2]) : T(0), unknown;
        int shift = middle_shift(team_max(extent_of(y, row_shift), SIZE), y);
        y = shifted(y, -row_shift - shift);
        EACH(j, SIZE) if (j < n) {
            T known = from_lane(y, owners[j]);
            if (step > j) y -= times(x[j], known);
        }
        [[unroll]] for (int j = SIZE - 1; j >= 0; --j) if (j < n) {
            T known = from_lane(quotient(y, pivot), owners[j]);
            if (step < j) y -= times(x[j], known);
            if (row == j) unknown = known;
        }
        if (live) store_result((matrix * n + row) * p.columns + column, shifted(unknown, shift - column_shift));
    }
#else
    if (!live) return;
    store_pivots(matrix * n + row, odd ? -diagonal : diagonal);
    store_shifts(matrix * 2 * n + row, row_shift);
    store_shifts(matrix * 2 * n + n + row, column_shift);
#endif
}
