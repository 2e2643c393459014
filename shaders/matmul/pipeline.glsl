// The loop over the terms of a tile, and the storing of its sums. The operands a and b provide
// fetch_ and publish_. The shader that includes this file keeps the sums, and defines these:
#include "matmul/staging.glsl"

void clear_sums();
void read_step(int stage, int step);  // one of the STEPS in a panel, from shared memory
void take_step();                     // makes the step last read the one to multiply
void multiply_half(int which);        // of the rows
void store_sums();

void multiply_step() {
    multiply_half(0);
    multiply_half(1);
}

index_t result_index(index_t row, index_t column) {
    return tile.at.result + row * p.result_steps[0] + column * (bool(RESULT_ALIGNED) ? 1 : p.result_steps[1]);
}

// Applies `+=` or `-=` to the four sums from (m, n) of the tile on. No branch holds up the loads.
void update_four(int m, int n, inout Sum sums[4]) {
    index_t row = min(tile.row + m, p.a_lines - 1), column = tile.column + n;
#if RESULT_ALIGNED
    result_t old[4] = load4_result(result_index(row, min(column, (p.b_lines - 1) & -4)));
#else
    result_t old[4];
    EACH(j, 4) old[j] = load_result(result_index(row, min(column + j, p.b_lines - 1)));
#endif
    EACH(j, 4) sums[j] = updated(old[j], sums[j]);
}

void store_four(int m, int n, Sum sums[4]) {
    index_t row = tile.row + m, column = tile.column + n;
    if (row >= p.a_lines) return;
    result_t four[4];
#if INT4
    EACH(j, 4) four[j] = finish_column(n + j, sums[j]);
#else
    EACH(j, 4) four[j] = result_t(sums[j]);
#endif
#if RESULT_ALIGNED
    if (in_triangle(m, n) && in_triangle(m, n + 3)) {
        if (column >= p.b_lines) return;
#if FRAGMENTS && RESULT_BYTES == 2
        // The device's own rounding takes a tenth of the instructions.
        uvec2 bits = uvec2(packFloat2x16(f16vec2(four[0], four[1])), packFloat2x16(f16vec2(four[2], four[3])));
        write_8(address_result(result_index(row, column)), bits);
#else
        store4_result(result_index(row, column), four);
#endif
        return;
    }
#endif
#if LOWER || !RESULT_ALIGNED
    EACH(j, 4) {
        if (column + j < p.b_lines && in_triangle(m, n + j)) store_result(result_index(row, column + j), four[j]);
    }
#endif
}

// Writes the terms that have arrived to shared memory, and asks for those from `next` on.
void refill(int stage, int next) {
    publish_a(stage);
    publish_b(stage);
    fetch_a(next, false);
    fetch_b(next, false);
}

// Multiplies the panels in `stage`, whose first step has been read, and does as much for the next.
// A step is read while the one before is multiplied, and products fill the gaps around barriers.
void multiply_panels(inout int stage, int next) {
    if (STAGES == 2) refill(1 - stage, next);
    REPEAT(step, STEPS - 2) {
        take_step();
        read_step(stage, step + 1);
        multiply_step();
    }
    take_step();
    read_step(stage, STEPS - 1);
    multiply_half(0);
    if (STAGES == 2) {
        stage = 1 - stage;
    } else {
        barrier();
        refill(0, next);
    }
    multiply_half(1);
    take_step();
    barrier();
    read_step(stage, 0);
    multiply_step();
}

void run(index_t group) {
    find_tile(group);
    if (!in_triangle(ROWS - 1, 0) && !in_triangle(0, COLUMNS - 1)) return;

    // The last panels go first, so that the loop multiplies only whole ones and needs no branch.
    // What it fetches after the last whole one goes unused.
    int last = (tile.terms - 1) & -DEPTH, stage = 0;
    fetch_a(last, true);
    fetch_b(last, true);
#if INT4
    prepare_columns();
#endif
    clear_sums();
    refill(0, 0);
    barrier();
    read_step(0, 0);
    [[dont_unroll]] for (int first = 0; first <= last; first += DEPTH) multiply_panels(stage, first + DEPTH);
    store_sums();
}
