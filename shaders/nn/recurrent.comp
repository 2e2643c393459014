// One time step of a GRU or an LSTM, in all directions.
//
// `inputs` has the product of x with its weights, for every step. With FUSED, a subgroup takes one
// unit of ROWS sequences, and multiplies the hidden state itself, WIDTH terms a load. Otherwise
// `products` has that product, and a thread takes one unit of one sequence.
#include "math/hyperbolic.glsl" memory_t
#include "math/logistic.glsl" memory_t

// `sums` are the gates' products with the hidden state.
void advance(index_t direction, index_t sequence, index_t unit, memory_t sums[GATES]) {
    index_t time = direction == 0 ? p.step : p.last - p.step;
    index_t row = (time * p.time_stride + sequence * p.sequence_stride) * p.directions + direction;
    memory_t given[GATES];
    [[unroll]] for (int gate = 0; gate < GATES; ++gate) {
        given[gate] = load_inputs((row * GATES + gate) * p.units + unit);
#if BIAS
        index_t at = (direction * GATES + gate) * p.units + unit;
        given[gate] += load_input_bias(at);
        sums[gate] += load_hidden_bias(at);
#endif
    }

    // An LSTM remembers its cell, and a GRU its hidden state before rounding.
    index_t own = (direction * p.batch + sequence) * p.units + unit;
    memory_t memory = load_memory(own);
#if GATES == 4
    memory_t admit = op_expit(given[0] + sums[0]), keep = op_expit(given[1] + sums[1]);
    memory = keep * memory + admit * op_tanh(given[2] + sums[2]);
    memory_t result = op_expit(given[3] + sums[3]) * op_tanh(memory);
#else
    memory_t reset = op_expit(given[0] + sums[0]), keep = op_expit(given[1] + sums[1]);
    memory_t fresh = op_tanh(given[2] + reset * sums[2]);
    memory = fresh + keep * (memory - fresh);
    memory_t result = memory;
#endif
    store_memory(own, memory);
    store_next(own + (~p.step & 1) * p.turn, result);
    store_outputs(row * p.units + unit, result);
}

#if FUSED
#if WIDTH == 4
#define LOAD(name, i) load4_##name(i)
#else
#define LOAD(name, i) memory_t[1](load_##name(i))
#endif

// Leaves the sums of row `lane % ROWS` in sums[0]. Lanes first trade halves of their rows, which
// takes far fewer shuffles than adding up each row across the subgroup.
void add_across(inout memory_t sums[ROWS][GATES], int lane) {
    [[unroll]] for (int gate = 0; gate < GATES; ++gate) {
        [[unroll]] for (int level = 1; level <= findMSB(ROWS); ++level) {
            int kept = ROWS >> level;
            bool upper = (lane & kept) != 0;
            [[unroll]] for (int row = 0; row < ROWS / 2; ++row) {
                if (row >= kept) continue;
                memory_t low = sums[row][gate], high = sums[row + kept][gate];
                sums[row][gate] = (upper ? high : low) + subgroupShuffleXor(upper ? low : high, kept);
            }
        }
        [[unroll]] for (int level = findMSB(ROWS); level < findMSB(SUBGROUP); ++level) {
            sums[0][gate] += subgroupShuffleXor(sums[0][gate], 1 << level);
        }
    }
}

void run(index_t group) {
    // Spare subgroups repeat the last direction, so that no shuffle follows a branch.
    int lane = int(gl_SubgroupInvocationID);
    index_t team = group * (THREADS / SUBGROUP) + int(gl_SubgroupID), tile, unit;
    index_t wanted = divmod(divmod(team, p.tiles, tile), p.by_units, unit);
    index_t direction = min(wanted, p.directions - 1);

    index_t first = tile * ROWS, states = (p.step & 1) * p.turn + direction * p.batch * p.terms;
    memory_t sums[ROWS][GATES];
    [[unroll]] for (int i = 0; i < ROWS * GATES; ++i) sums[i / GATES][i % GATES] = memory_t(0);
    for (index_t start = 0; start < p.terms; start += SUBGROUP * WIDTH) {
        index_t k = start + lane * WIDTH;
        if (k >= p.terms) continue;
        memory_t weights[GATES][WIDTH];
        [[unroll]] for (int gate = 0; gate < GATES; ++gate) {
            index_t line = (direction * GATES + gate) * p.units + unit;
            weights[gate] = LOAD(weight, line * p.terms + k);
        }
        [[unroll]] for (int row = 0; row < ROWS; ++row) {
            memory_t h[WIDTH] = LOAD(hidden, states + min(first + row, p.batch - 1) * p.terms + k);
            [[unroll]] for (int i = 0; i < WIDTH * GATES; ++i) {
                int term = i / GATES, gate = i % GATES;
                sums[row][gate] = fma(weights[gate][term], h[term], sums[row][gate]);
            }
        }
    }
    add_across(sums, lane);
    if (wanted == direction && lane < ROWS && first + lane < p.batch) {
        advance(direction, first + lane, unit, sums[0]);
    }
}
#else
void run(index_t group) {
    index_t unit, line = divmod(group * THREADS + THREAD, p.by_units, unit);
    if (line >= p.directions * p.batch) return;
    memory_t sums[GATES];
    [[unroll]] for (int gate = 0; gate < GATES; ++gate) {
        sums[gate] = load_products((line * GATES + gate) * p.units + unit);
    }
    index_t direction = index_t(line >= p.batch);
    advance(direction, line - direction * p.batch, unit, sums);
}
#endif
