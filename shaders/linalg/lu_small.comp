// A team of SIZE lanes balances and factors one small matrix, with a row in each lane.
// It then solves for each column of b or, without b, leaves what the determinant needs.
// Rows never move: each notes the step at which it was the pivot's.
#include "linalg/elimination.glsl" a_t
#include "linalg/lanes.glsl"

#define T a_t

// A driver may leave loops this long rolled, which more than doubles the time of an inverse.
#define STEPS_4(step, j) step(j); step(j + 1); step(j + 2); step(j + 3)
#define STEPS_8(step, j) STEPS_4(step, j); STEPS_4(step, j + 4)
#define STEPS_16(step, j) STEPS_8(step, j); STEPS_8(step, j + 8)
#define STEPS_32(step, j) STEPS_16(step, j); STEPS_16(step, j + 16)
#define EVERY_STEP(step) JOIN(STEPS_, SIZE)(step, 0)

int n, row;

// This lane's row, the step at which it was the pivot's, and whether that took an odd permutation.
T x[SIZE], diagonal = T(0);
int own_step = SIZE;
bool odd = false;
// The lane that held each step's pivot, and a bit for each row that has yet to.
uint owners[SIZE], waiting = ~0u;
// This lane's element of a right-hand side, and of its solution.
T y, unknown;
Pivot pivot;

void eliminate(int j) {
    if (j >= n) return;
    int size = own_step == SIZE && row < n ? size_bits(x[j]) : -1;
    int winner = bidder(team_max(bid(size, row, SIZE), SIZE), SIZE);
    owners[j] = teammate(winner, SIZE);
    if (row == winner) {
        own_step = j;
        diagonal = x[j];
        odd = (bitCount(waiting & ((1u << row) - 1u)) & 1) != 0;
    }
    waiting &= ~(1u << winner);
    T multiple = quotient(x[j], as_pivot(from_lane(x[j], owners[j])));
    if (own_step > j) x[j] = multiple;
    EACH(k, SIZE) if (k > j) {
        T above = from_lane(x[k], owners[j]);
        if (own_step > j) x[k] -= times(multiple, above);
    }
}

void substitute_forward(int j) {
    if (j >= n) return;
    T known = from_lane(y, owners[j]);
    if (own_step > j) y -= times(x[j], known);
}

void substitute_back(int from_last) {
    int j = SIZE - 1 - from_last;
    if (j >= n) return;
    T known = from_lane(quotient(y, pivot), owners[j]);
    if (own_step < j) y -= times(x[j], known);
    if (row == j) unknown = known;
}

void run(index_t group) {
    n = int(p.size);
    row = seat_in(SIZE);
    index_t matrix = team_number(group, SIZE);
    bool live = matrix < p.matrices && row < n;
    index_t a_row = matrix * p.a_strides[0] + row * p.a_strides[1];

    int greatest = NO_EXPONENT, column_shift = 0;
    EACH(k, SIZE) x[k] = live && k < n ? load_a(a_row + k * p.a_strides[2]) : T(0);
    EACH(k, SIZE) greatest = max(greatest, exponent_of(x[k]));
    int row_shift = top_shift(greatest, T(0));
    EACH(k, SIZE) {
        int shift = top_shift(team_max(extent_of(x[k], row_shift).x, SIZE), T(0));
        x[k] = shifted(x[k], -row_shift - shift);
        if (k == row) column_shift = shift;
    }
    EVERY_STEP(eliminate);

#ifdef b_t
    if (live && vanishes(diagonal)) report(matrix, own_step);
    pivot = as_pivot(diagonal);
    index_t b_row = matrix * p.b_strides[0] + row * p.b_strides[1];
    [[dont_unroll]] for (int column = 0; column < p.columns; ++column) {
        y = live ? load_b(b_row + column * p.b_strides[2]) : T(0);
        int shift = middle_shift(team_max(extent_of(y, row_shift), SIZE), y);
        y = shifted(y, -row_shift - shift);
        EVERY_STEP(substitute_forward);
        EVERY_STEP(substitute_back);
        if (live) store_result((matrix * n + row) * p.columns + column, shifted(unknown, shift - column_shift));
    }
#else
    if (!live) return;
    store_pivots(matrix * n + row, odd ? -diagonal : diagonal);
    store_shifts(matrix * 2 * n + row, row_shift);
    store_shifts(matrix * 2 * n + n + row, column_shift);
#endif
}
