// Factors up to WIDTH columns of a column-major Hermitian matrix, with a row in each thread.
// The first WIDTH threads of a TEAM hold the diagonal block and the others rows below it. Each team
// of a matrix factors that block for itself, so none waits for another.
//
// Each step stores a row's first element and moves the others down by one, so that the loop needs
// no unrolling. What moves in from above the diagonal or past the edge is never stored.
#include "linalg/elimination.glsl" a_t
#include "math/sqrt.glsl" real_t

#define T a_t
#define TEAMS (THREADS / TEAM)

// The block's current column, from the diagonal down. Steps use the two in turn.
shared T columns[2][TEAMS][WIDTH];

void run(index_t group) {
    int width = int(p.width), seat = THREAD % TEAM, team = THREAD / TEAM;
    index_t part, matrix = divmod(group * TEAMS + team, p.parts, part);
    index_t row = seat < WIDTH ? seat : part * (TEAM - WIDTH) + seat;
    bool stores = matrix < p.matrices && row < p.rows && (seat >= WIDTH || part == 0);

    T x[WIDTH];
    index_t start = min(matrix, p.matrices - 1) * p.a_strides[0] + min(row, p.rows - 1);
    EACH(k, WIDTH) x[k] = load_a(start + min(k, width - 1) * p.a_strides[1]);

    int failed = -1;
    [[dont_unroll]] for (int j = 0; j < width; ++j) {
        if (seat >= j && seat < WIDTH) columns[j & 1][team][seat - j] = x[0];
        barrier();
        real_t square = real_part(columns[j & 1][team][0]);
        T first = x[0], multiple = divided(first, as_real_pivot(square));
        EACH(k, WIDTH - 1) x[k] = x[k + 1] - times(multiple, conjugate(columns[j & 1][team][k + 1]));

        bool positive = !vanishes(as_scalar(square, first)) && !sign_bit(square);
        if (!positive && !is_nan(square) && failed < 0) failed = j;
        real_t root = is_finite(square) ? moderate_root(square) : square;
        T element = seat == j ? as_scalar(root, first) : divided(first, as_real_pivot(root));
        if (stores && seat >= j) store_factor(matrix * p.factor_strides[0] + j * p.factor_strides[1] + row, element);
    }
    if (stores && seat == 0 && failed >= 0) report(matrix, p.first + failed + 1);
}
