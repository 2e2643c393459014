// The loop over the terms of a tile, and the storing of its sums. The operands a and b provide
// fetch_ and publish_. The shader that includes this file keeps the sums, and defines these:
#include "matmul/staging.glsl"

void clear_sums();
void read_step(int stage, int step);  // one of the STEPS in a panel, from shared memory
void take_step();                     // makes the step last read the one to multiply
void multiply_step();
void store_sums();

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
#ifdef FINISHES_COLUMNS
    EACH(j, 4) four[j] = finish_column(n + j, sums[j]);
#else
    EACH(j, 4) four[j] = result_t(sums[j]);
#endif
#if RESULT_ALIGNED
    if (in_triangle(m, n) && in_triangle(m, n + 3)) {
        if (column < p.b_lines) store4_result(result_index(row, column), four);
        return;
    }
#endif
#if LOWER || !RESULT_ALIGNED
    EACH(j, 4) {
        if (column + j < p.b_lines && in_triangle(m, n + j)) store_result(result_index(row, column + j), four[j]);
    }
#endif
}

// Multiplies the panels in `stage`, while those from the term `next` on arrive, if there are `more`.
// Each step is read before the one ahead of it is multiplied, so that neither waits.
void multiply_panels(inout int stage, int next, bool more) {
    if (more) {
        fetch_a(next, false);
        fetch_b(next, false);
    }
    REPEAT(step, STEPS - 1) {
        take_step();
        read_step(stage, step + 1);
        multiply_step();
    }
    take_step();
    stage = STAGES - 1 - stage;
    if (more) {
        if (STAGES == 1) barrier();
        publish_a(stage);
        publish_b(stage);
    }
    if (STAGES == 1) multiply_step();
    if (more) {
        barrier();
        read_step(stage, 0);
    }
    if (STAGES == 2) multiply_step();
}

void run(index_t group) {
    find_tile(group);
    if (!in_triangle(ROWS - 1, 0) && !in_triangle(0, COLUMNS - 1)) return;

    // The last panels go first, so that the loop meets only whole ones.
    int last = (tile.terms - 1) & -DEPTH, stage = 0;
    fetch_a(last, true);
    fetch_b(last, true);
#ifdef FINISHES_COLUMNS
    prepare_columns();
#endif
    clear_sums();
    publish_a(0);
    publish_b(0);
    barrier();
    read_step(0, 0);
#if PEELED
    [[dont_unroll]] for (int next = 0; next < last; next += DEPTH) multiply_panels(stage, next, true);
    multiply_panels(stage, last, false);
#else
    [[dont_unroll]] for (int next = 0; next <= last; next += DEPTH) multiply_panels(stage, next, next < last);
#endif
    store_sums();
}
