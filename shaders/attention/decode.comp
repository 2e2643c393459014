// Attention for a few query rows (Flash-Decoding), which is bound by reading the keys and values. A
// thread group is THREADS_PER_KEY adjacent threads. It covers TILE_DV columns, eight per thread,
// and takes KEYS_PER_GROUP keys per step for all TILE_Q rows. Each thread group keeps its own
// online softmax, and they are combined at the end. MULTI_PASS says that p.head_dim is larger than
// TILE_DV, so that Q @ K.T takes several passes. APPEND adds a new token; see new_token.glsl.
// tile.glsl lists the other defines.
#include "attention/tile.glsl"
#include "attention/new_token.glsl"
#include "reduce/shuffle.glsl"

#define THREAD_GROUPS (THREADS / THREADS_PER_KEY)
#define KEYS_PER_STEP (THREAD_GROUPS * KEYS_PER_GROUP)
#define SUBGROUPS (THREADS / SUBGROUP)

shared real shared_row_maxes[SUBGROUPS][TILE_Q], shared_row_sums[SUBGROUPS][TILE_Q];
shared real4 shared_output_sums[SUBGROUPS][TILE_Q][TILE_DV / 4];

real queries[TILE_Q][8], row_maxes[TILE_Q], row_sums[TILE_Q], output_sums[TILE_Q][8];

int thread_column() { return THREAD_INDEX % THREADS_PER_KEY * 8; }

void read_queries(index_t column) {
    EACH(row, TILE_Q) {
        Vector_query vector =
            fetch_query(query_offset(row), column + thread_column(), p.head_dim, true);
        EACH(i, 8) queries[row][i] = element_query(vector, i) * p.scale;
    }
}

// A thread's columns of one step's keys and values. Those are THREAD_GROUPS keys apart.
struct Step {
    Vector_key keys[KEYS_PER_GROUP];
    Vector_value values[KEYS_PER_GROUP];
};

void fetch_keys(inout Step step, index_t first_key, index_t column) {
    EACH(k, KEYS_PER_GROUP) {
        index_t key = first_key + k * THREAD_GROUPS;
        step.keys[k] = fetch_key(tile.key + key * p.key_row_stride, column + thread_column(),
            p.head_dim, key < tile.end_key);
    }
}

Step fetch_step(index_t first_key) {
    Step step;
    fetch_keys(step, first_key, 0);
    EACH(k, KEYS_PER_GROUP) {
        index_t key = first_key + k * THREAD_GROUPS, column = tile.column + thread_column();
        step.values[k] = fetch_value(tile.value + key * p.value_row_stride, column, p.value_dim,
            key < tile.end_key);
    }
    return step;
}

// Adds this thread's eight terms of each dot product. The caller sums over the thread group.
void accumulate_qk(inout real scores[TILE_Q][KEYS_PER_GROUP], Step step) {
    EACH(k, KEYS_PER_GROUP) EACH(i, 8) {
        real x = element_key(step.keys[k], i);
        EACH(row, TILE_Q) scores[row][k] += queries[row][i] * x;
    }
}

void update_max(int row, real row_max) {
    real rescale = shifted_exp(row_maxes[row], row_max);
    row_maxes[row] = row_max;
    row_sums[row] *= rescale;
    EACH(i, 8) output_sums[row][i] *= rescale;
}

// One step of a thread group, whose keys start at `first_key`.
void process_keys(Step step, index_t first_key) {
    real scores[TILE_Q][KEYS_PER_GROUP];
    EACH(row, TILE_Q) EACH(k, KEYS_PER_GROUP) scores[row][k] = real(0);
#if MULTI_PASS
    for (index_t column = 0; column < p.head_dim; column += TILE_DV) {
        if (column > 0) fetch_keys(step, first_key, column);
        read_queries(column);
        accumulate_qk(scores, step);
    }
#else
    accumulate_qk(scores, step);
#endif
    [[unroll]] for (int xor_mask = 1; xor_mask < THREADS_PER_KEY; xor_mask *= 2) {
        EACH(row, TILE_Q) EACH(k, KEYS_PER_GROUP) {
            scores[row][k] += shuffle_xor(scores[row][k], xor_mask);
        }
    }
    EACH(row, TILE_Q) {
        real row_max = row_maxes[row];
        index_t visible = APPEND != 0 ? tile.end_key : visible_keys(row);
        EACH(k, KEYS_PER_GROUP) {
            index_t key = first_key + k * THREAD_GROUPS;
            scores[row][k] = apply_mask(scores[row][k], mask_offset(row), visible, key);
            row_max = max(row_max, scores[row][k]);
        }
        update_max(row, row_max);
        EACH(k, KEYS_PER_GROUP) {
            row_sums[row] += scores[row][k] = shifted_exp(scores[row][k], row_max);
        }
    }
    EACH(k, KEYS_PER_GROUP) EACH(i, 8) {
        real x = element_value(step.values[k], i);
        EACH(row, TILE_Q) output_sums[row][i] += scores[row][k] * x;
    }
}

// Combines the thread groups of this subgroup, and writes the result to shared memory.
void reduce_subgroup(int row) {
    real row_max = row_maxes[row];
    [[unroll]] for (int xor_mask = THREADS_PER_KEY; xor_mask < SUBGROUP; xor_mask *= 2) {
        row_max = max(row_max, shuffle_xor(row_max, xor_mask));
    }
    update_max(row, row_max);
    [[unroll]] for (int xor_mask = THREADS_PER_KEY; xor_mask < SUBGROUP; xor_mask *= 2) {
        row_sums[row] += shuffle_xor(row_sums[row], xor_mask);
        EACH(i, 8) output_sums[row][i] += shuffle_xor(output_sums[row][i], xor_mask);
    }
    if (gl_SubgroupInvocationID < THREADS_PER_KEY) EACH(i, 8) {
        shared_output_sums[gl_SubgroupID][row][thread_column() / 4 + i / 4][i % 4] =
            output_sums[row][i];
    }
    if (gl_SubgroupInvocationID == 0) {
        shared_row_maxes[gl_SubgroupID][row] = row_max;
        shared_row_sums[gl_SubgroupID][row] = row_sums[row];
    }
}

#if APPEND
// Reads the rotated queries, and starts one thread group's softmax with the new key and value.
void start_with_new_token() {
    bool is_first = THREAD_INDEX < THREADS_PER_KEY && tile.split == 0 && tile.keys > 0;
    EACH(row, TILE_Q) {
        real score = real(0);
        EACH(i, 8) {
            queries[row][i] = new_token[row][thread_column() + i] * p.scale;
            score += queries[row][i] * new_token[NEW_KEY][thread_column() + i];
        }
        [[unroll]] for (int xor_mask = 1; xor_mask < THREADS_PER_KEY; xor_mask *= 2) {
            score += shuffle_xor(score, xor_mask);
        }
        if (!is_first) continue;
        row_maxes[row] = max(INITIAL_MAX, score);
        row_sums[row] = shifted_exp(score, row_maxes[row]);
        EACH(i, 8) output_sums[row][i] = row_sums[row] * new_token[NEW_VALUE][thread_column() + i];
    }
}
#endif

void run(index_t group) {
    if (!find_tile(group, KEYS_PER_STEP)) return;
    // The new key's place in the cache is only written.
    tile.end_key = min(tile.end_key, tile.keys - APPEND);
#if !BASIC_SUBGROUPS && !WIDE
    // The compiler cannot tell that a loaded length is uniform, and would guard every shuffle.
    tile.end_key = subgroupBroadcastFirst(tile.end_key);
    tile.first_key = subgroupBroadcastFirst(tile.first_key);
#endif
    int thread_group = THREAD_INDEX / THREADS_PER_KEY;
#if APPEND
    append_new_token();
#endif
    // The first step's loads are in flight while the queries are read.
    Step step = fetch_step(tile.first_key + thread_group);
    EACH(row, TILE_Q) {
        row_maxes[row] = INITIAL_MAX;
        row_sums[row] = real(0);
        EACH(i, 8) output_sums[row][i] = real(0);
    }
#if APPEND
    barrier();
    start_with_new_token();
#elif !MULTI_PASS
    read_queries(0);
#endif
    for (index_t key = tile.first_key; key < tile.end_key; key += KEYS_PER_STEP) {
        process_keys(step, key + thread_group);
        step = fetch_step(key + KEYS_PER_STEP + thread_group);
    }
    EACH(row, TILE_Q) reduce_subgroup(row);
    barrier();
    // Combine the subgroups, four columns at a time.
    for (int index = THREAD_INDEX; index < TILE_Q * TILE_DV / 4; index += THREADS) {
        int row = index / (TILE_DV / 4), vec4_index = index % (TILE_DV / 4);
        real row_max = INITIAL_MAX, row_sum = real(0);
        real4 output_sum = real4(0);
        EACH(s, SUBGROUPS) row_max = max(row_max, shared_row_maxes[s][row]);
        EACH(s, SUBGROUPS) {
            real rescale = shifted_exp(shared_row_maxes[s][row], row_max);
            row_sum += rescale * shared_row_sums[s][row];
            output_sum += rescale * shared_output_sums[s][row][vec4_index];
        }
        store_row(row, 4 * vec4_index, row_max, row_sum, output_sum);
    }
}
