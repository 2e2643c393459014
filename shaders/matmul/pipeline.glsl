// The loop over the terms of a tile. The operands a and b provide fetch_ and publish_.
// The shader that includes this file keeps the sums, and defines these:
#include "matmul/results.glsl"

void clear_sums();
void read_step(int stage, int step);  // one of the STEPS in a panel, from shared memory
void take_step();                     // makes the step last read the one to multiply
void multiply_step();
void store_sums();

// Asks for the terms from `first` on.
void fetch(int first, bool ragged) {
    fetch_a(first, ragged);
    fetch_b(first, ragged);
}

// Writes the terms that have arrived to shared memory.
void publish(int stage) {
    publish_a(stage);
    publish_b(stage);
}

// Multiplies the panels in `stage`, whose first step has been read, and does as much for the next.
// A step is read while the one before is multiplied.
void multiply_panels(inout int stage, int next) {
#if STAGES == 2
    publish(1 - stage);
    fetch(next, false);
#endif
    REPEAT(step, STEPS - 1) {
        take_step();
        read_step(stage, step + 1);
        multiply_step();
    }
    take_step();
    barrier();
#if STAGES == 2
    stage = 1 - stage;
#else
    publish(0);
    // Before this barrier, a driver would fetch into spare registers, and then wait to move them.
    barrier();
    fetch(next, false);
#endif
    read_step(stage, 0);
    multiply_step();
}

void run(index_t group) {
    find_tile(group);
    if (!in_triangle(ROWS - 1, 0) && !in_triangle(0, COLUMNS - 1)) return;

    // The last panels go first, so that the loop multiplies only whole ones and needs no branch.
    // What it fetches after the last whole one goes unused.
    int last = (tile.terms - 1) & -DEPTH, stage = 0;
    fetch(last, true);
#if INT4
    prepare_columns();
#endif
    clear_sums();
    publish(0);
    fetch(0, false);
    barrier();
    read_step(0, 0);
    [[dont_unroll]] for (int first = 0; first <= last; first += DEPTH) multiply_panels(stage, first + DEPTH);
    store_sums();
}
