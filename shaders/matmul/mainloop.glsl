// The software-pipelined GEMM main loop over K, and the entry point of both GEMM shaders.
//
// Each operand's loader provides fetch_ (global memory to registers) and write_smem_ (registers to
// shared memory). The including shader holds the accumulators and defines the functions below.
// A K tile is TILE_K elements of K, and a stage is a buffer for one in shared memory. With
// STAGES == 2, the next K tile is written to one stage while the other is read.
#include "matmul/epilogue.glsl"

void clear_sums();
void read_step(int stage, int step);  // loads one of a K tile's K_STEPS from shared memory
void advance_step();  // makes the step that was last read the current one
void multiply_step();
void store_sums();

// Starts loading the K tile at first_k into registers. Only the tail tile can be partial.
void fetch(int first_k, bool is_tail) {
    fetch_a(first_k, is_tail);
    fetch_b(first_k, is_tail);
}

// Writes the fetched K tile to shared memory.
void write_smem(int stage) {
    write_smem_a(stage);
    write_smem_b(stage);
}

#if FETCH_FIRST
// Multiplies the K tile in `stage`, and loads the one at next_k. Only the sums stay in registers
// from one K tile to the next. The barrier keeps a driver from delaying the fetch to the end.
void multiply_k_tile(inout int stage, int next_k) {
    fetch(next_k, false);
    barrier();
    REPEAT(step, K_STEPS) {
        read_step(stage, step);
        advance_step();
        multiply_step();
    }
    stage = 1 - stage;
    write_smem(stage);
}
#else
// Multiplies the K tile in `stage`. With PIPELINED, each step is read while the previous one is
// multiplied, so a K tile's first step is read before the call. Without it, only one step is in
// registers, and the loop is not unrolled, so that a driver cannot read ahead either.
void multiply_k_tile(inout int stage, int next_k) {
#if STAGES == 2
    write_smem(1 - stage);
    fetch(next_k, false);
#endif
#if PIPELINED
    REPEAT(step, K_STEPS - 1) {
        advance_step();
        read_step(stage, step + 1);
        multiply_step();
    }
    advance_step();
#else
    [[dont_unroll]] for (int step = 0; step < K_STEPS; ++step) {
        read_step(stage, step);
        advance_step();
        multiply_step();
    }
#endif
    barrier();
#if STAGES == 2
    stage = 1 - stage;
#else
    write_smem(0);
    // The fetch comes after this barrier. Before it, a driver would fetch into spare registers, and
    // then stall to move the values.
    barrier();
    fetch(next_k, false);
#endif
#if PIPELINED
    read_step(stage, 0);
    multiply_step();
#endif
}
#endif

void run(index_t group) {
    find_tile(group);
    // Skip a tile that lies wholly outside the triangle. The result may be transposed, so test both
    // of the off-diagonal corners.
    if (!in_triangle(TILE_M - 1, 0) && !in_triangle(0, TILE_N - 1)) return;

    // The tail K tile goes first, so that the loop fetches only full tiles and needs no branch.
    // What it fetches after the last full tile is unused.
    int tail_k = (tile.k_size - 1) & -TILE_K, stage = 0;
    fetch(tail_k, true);
#if INT4
    prepare_prescales();
#endif
    clear_sums();
    write_smem(0);
#if !FETCH_FIRST
    fetch(0, false);
    barrier();
#if PIPELINED
    read_step(0, 0);
#endif
#endif
    [[dont_unroll]] for (int first_k = 0; first_k <= tail_k; first_k += TILE_K) {
        multiply_k_tile(stage, bool(FETCH_FIRST) ? first_k : first_k + TILE_K);
    }
    store_sums();
}
