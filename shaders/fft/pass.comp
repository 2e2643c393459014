// One pass of Stockham's transform over memory. It sees a line as ROWS rows of p.line_columns,
// transforms each column, and twiddles and interleaves the results for the next pass.
//
// A workgroup takes COLUMNS columns. The first stage goes from memory through registers to the
// tile, and cuts each column into FIRST parts; the last goes from the tile to memory. If the tile
// is too small for all the parts, they wait in registers and go through it in rounds.
// kernels/fft/passes.py gives the names in capitals, as literals or as constants of `p`.
#include "fft/ends.glsl" COMPLEX
#include "fft/tile.glsl" COMPLEX

#define LAST_ROWS (PARTS * PART_LENGTH / LAST)

void last_stage(index_t first_column, ivec2 cell, int round) {
    ivec2 row = divided(cell.y, PARTS);
    int part = round * PARTS + row.y, k = part + row.x * FIRST, gap = ROWS / LAST;
    if (first_column + cell.x >= p.all_columns || part >= KEPT_PARTS) return;
    COMPLEX v[LAST];
    int first = part_start(cell.x, row.y) + position_of(row.x);
    [[unroll]] for (int i = 0; i < LAST; ++i) v[i] = tile[first + i];
    JOIN(BUTTERFLY_, LAST)(v)

    // `low` is the frequency from the earlier passes, and `high` the position for the later ones.
    Place to = place_of(first_column + cell.x);
    index_t low, high = divmod(to.along, p.done, low), step = p.done.value;
    if (TWIDDLED != 0) LAST_TWIDDLE(v, high * k, high * gap, p.order, p.order_unit)

    // Of a real line, only half was computed. The rest are the conjugates of their mirror images.
    bool mirrored = KEPT_PARTS < FIRST && part != 0 && 2 * part != FIRST;
#if UNFOLDS
    index_t residue;
    low = divmod(low, p.kept_residues, residue) * p.residues + residue;
    step = p.period / ROWS;
    mirrored = residue != 0 && 2 * residue != p.residues;
#endif
    index_t along = (high * KEPT_ROWS + k) * step + low;
    step *= gap;
    if (Y_WEIGHTED != 0) {
        [[unroll]] for (int i = 0; i < LAST; ++i) {
            v[i] = product(v[i], load_y_weights(along + i * step));
        }
    }
    [[unroll]] for (int i = 0; i < LAST; ++i) {
        if (KEPT_ROWS == ROWS || k + i * gap < KEPT_ROWS) write_y(to, along + i * step, v[i]);
        if (mirrored) write_y(to, p.period - along - i * step, conjugate(v[i]));
    }
}

void run(index_t group) {
    // With several rounds a thread has one butterfly of the first stage, which stays in these.
    COMPLEX v[FIRST];
    int place;
    index_t first_column = group * COLUMNS;
    FOR_EACH(butterfly, COLUMNS * PART_LENGTH) {
        ivec2 cell = cell_of(butterfly, COLUMNS, PART_LENGTH, X_ACROSS != 0);
        Place from = place_of(min(first_column + cell.x, p.all_columns - 1));
        [[unroll]] for (int i = 0; i < FIRST; ++i) {
            v[i] = read_x(from, from.along + (cell.y + i * PART_LENGTH) * p.line_columns.value);
        }
        JOIN(BUTTERFLY_, FIRST)(v)
        JOIN(TWIDDLE_, KEPT_PARTS)(v, cell.y, ROWS, p.rows_unit)
        place = part_start(cell.x, 0) + cell.y;
        [[unroll]] for (int i = 0; i < PARTS; ++i) tile[place + i * PART_PITCH] = v[i];
    }
    [[unroll]] for (int round = 0; round * PARTS < KEPT_PARTS; ++round) {
        if (round > 0) {
            barrier();
            if (THREAD < COLUMNS * PART_LENGTH) {
                [[unroll]] for (int i = PARTS; i < KEPT_PARTS; ++i) {
                    if (i / PARTS == round) tile[place + i % PARTS * PART_PITCH] = v[i];
                }
            }
        }
        middle_stages();
        FOR_EACH(butterfly, COLUMNS * LAST_ROWS) {
            last_stage(first_column, cell_of(butterfly, COLUMNS, LAST_ROWS, Y_ACROSS != 0), round);
        }
    }
}
