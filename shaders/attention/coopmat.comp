// FlashAttention in float16 on cooperative matrices (tensor cores). In each step, the workgroup
// stages TILE_KV keys and values in shared memory. Each subgroup keeps MMA_M query rows and their
// outputs as fragments; MMA_M x MMA_N x MMA_K is the device's fragment shape. HEAD_DIM is
// p.head_dim rounded up to MMA_K. tile.glsl lists the other defines.
//
// Which lane holds which element is up to the driver, so a row's maximum can only be found through
// shared memory. `row_maxes` therefore lags behind the true maximum, and is updated only when a
// score exceeds it by RESCALE_THRESHOLD, which is rare.
#include "matmul/cooperative.glsl"
#include "attention/tile.glsl"

// exp(RESCALE_THRESHOLD) is well within the range of float16.
#define RESCALE_THRESHOLD 5.0

#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define FloatFragment Matrix(float, MMA_M, MMA_N, gl_MatrixUseAccumulator)
#define HalfFragment Matrix(float16_t, MMA_M, MMA_N, gl_MatrixUseAccumulator)
#define FragmentA Matrix(float16_t, MMA_M, MMA_K, gl_MatrixUseA)
#define FragmentB Matrix(float16_t, MMA_K, MMA_N, gl_MatrixUseB)
// A loop over the elements of an accumulator fragment that this lane holds.
#define EACH_ELEMENT(i) EACH(i, row_sums.length())
// A loop whose iterations are divided among the lanes of a subgroup.
#define EACH_BY_LANE(index, count) \
    for (int index = int(gl_SubgroupInvocationID); index < (count); index += SUBGROUP)

// A vector is eight float16 values in a uvec4, and a pitch is a row's length in vectors. Rows are
// padded by one vector to avoid bank conflicts.
#define KEY_VECTORS (HEAD_DIM / 8)
#define VALUE_VECTORS (TILE_DV / 8)
#define KEY_PITCH (KEY_VECTORS + 1)
#define VALUE_PITCH (VALUE_VECTORS + 1)
#define LOADS_PER_THREAD(vectors) ((TILE_KV * vectors + THREADS - 1) / THREADS)
// A subgroup's scratch holds MMA_M rows, each of MMA_N floats or SCRATCH_KEYS float16 values.
#define SCRATCH_KEYS (2 * MMA_N)
#define SCRATCH_PITCH (SCRATCH_KEYS / 8 + 1)

shared uvec4 staged_keys[TILE_KV * KEY_PITCH], staged_values[TILE_KV * VALUE_PITCH];
shared uvec4 scratch[TILE_Q * SCRATCH_PITCH];
// Holds row * MMA_N + column. Loaded as a fragment, it tells a lane which elements it holds.
shared float positions[MMA_M * MMA_N];

// The next step's keys and values, prefetched so that their loads overlap the multiplies.
uvec4 next_keys[LOADS_PER_THREAD(KEY_VECTORS)], next_values[LOADS_PER_THREAD(VALUE_VECTORS)];
FragmentA queries[HEAD_DIM / MMA_K];
// Q @ K.T for this step, and the unnormalised P @ V for all steps so far.
FloatFragment scores[TILE_KV / MMA_N], output_sums[TILE_DV / MMA_N];
FloatFragment row_maxes, row_sums;  // every element holds the value for its row

// Lavapipe, the software driver, treats a subgroup barrier as a workgroup barrier, which breaks if
// only some subgroups take a branch. Its lanes run in LOCKSTEP, so a memory barrier is enough.
void sync_lanes() {
#if LOCKSTEP
    subgroupMemoryBarrierShared();
#else
    subgroupBarrier();
#endif
}

// This subgroup's first row in the tile, and where one of its rows starts in `scratch`.
int first_row() { return int(gl_SubgroupID) * MMA_M; }
int scratch_row(int row) { return (first_row() + row) * SCRATCH_PITCH; }

void to_scratch(FloatFragment fragment) {
    sync_lanes();
    coopMatStore(fragment, scratch, scratch_row(0), SCRATCH_PITCH, ROW_MAJOR);
    sync_lanes();
}

vec4 from_scratch(int row, int vec4_index) {
    return uintBitsToFloat(scratch[scratch_row(row) + vec4_index]);
}

// The (row, vector) that a thread handles in a slot, when `threads` share rows of that many
// `vectors`. The first case lets the compiler see that slots differ by constants.
ivec2 coord_of(int slot, uint thread, uint threads, uint vectors) {
    if (threads % vectors == 0) {
        return ivec2(slot * threads / vectors + thread / vectors, thread % vectors);
    }
    uint index = slot * threads + thread;
    return ivec2(index / vectors, index % vectors);
}

// All loads come first, so that their latencies overlap.
void read_queries() {
    const int VECTORS = MMA_K / 8, LOADS = (MMA_M * VECTORS + SUBGROUP - 1) / SUBGROUP;
    uvec4 loaded[HEAD_DIM / MMA_K][LOADS];
    EACH(k, HEAD_DIM / MMA_K) EACH(slot, LOADS) {
        ivec2 at = coord_of(slot, gl_SubgroupInvocationID, SUBGROUP, VECTORS);
        loaded[k][slot] = fetch_query(query_offset(first_row() + at.x), k * MMA_K + 8 * at.y,
            p.head_dim, true).words;
    }
    EACH(k, HEAD_DIM / MMA_K) {
        sync_lanes();
        EACH(slot, LOADS) {
            ivec2 at = coord_of(slot, gl_SubgroupInvocationID, SUBGROUP, VECTORS);
            if (at.x < MMA_M) scratch[scratch_row(at.x) + at.y] = loaded[k][slot];
        }
        sync_lanes();
        coopMatLoad(queries[k], scratch, scratch_row(0), SCRATCH_PITCH, ROW_MAJOR);
    }
}

void prefetch_kv(index_t first_key) {
    EACH(slot, LOADS_PER_THREAD(KEY_VECTORS)) {
        ivec2 at = coord_of(slot, THREAD, THREADS, KEY_VECTORS);
        next_keys[slot] = fetch_key(tile.key + (first_key + at.x) * p.key_row_stride, 8 * at.y,
            p.head_dim, first_key + at.x < tile.end_key).words;
    }
    EACH(slot, LOADS_PER_THREAD(VALUE_VECTORS)) {
        ivec2 at = coord_of(slot, THREAD, THREADS, VALUE_VECTORS);
        next_values[slot] = fetch_value(tile.value + (first_key + at.x) * p.value_row_stride,
            tile.column + 8 * at.y, p.value_dim, first_key + at.x < tile.end_key).words;
    }
}

// Copies the prefetched vectors to shared memory.
void stage_kv() {
    EACH(slot, LOADS_PER_THREAD(KEY_VECTORS)) {
        ivec2 at = coord_of(slot, THREAD, THREADS, KEY_VECTORS);
        if (TILE_KV * KEY_VECTORS % THREADS == 0 || at.x < TILE_KV) {
            staged_keys[at.x * KEY_PITCH + at.y] = next_keys[slot];
        }
    }
    EACH(slot, LOADS_PER_THREAD(VALUE_VECTORS)) {
        ivec2 at = coord_of(slot, THREAD, THREADS, VALUE_VECTORS);
        if (TILE_KV * VALUE_VECTORS % THREADS == 0 || at.x < TILE_KV) {
            staged_values[at.x * VALUE_PITCH + at.y] = next_values[slot];
        }
    }
}

void score_keys() {
    EACH(j, TILE_KV / MMA_N) scores[j] = FloatFragment(0.0);
    EACH(k, HEAD_DIM / MMA_K) EACH(j, TILE_KV / MMA_N) {
        FragmentB keys;
        coopMatLoad(keys, staged_keys, j * MMA_N * KEY_PITCH + k * MMA_K / 8, KEY_PITCH,
            COLUMN_MAJOR);
        scores[j] = coopMatMulAdd(queries[k], keys, scores[j]);
    }
    EACH(j, TILE_KV / MMA_N) scores[j] = scores[j] * p.scale;
}

void mask_scores(index_t first_key) {
    FloatFragment own_positions;
    coopMatLoad(own_positions, positions, 0, MMA_N, ROW_MAJOR);
    EACH_ELEMENT(i) {
        uint position = uint(own_positions[i]);
        int row = first_row() + int(position / MMA_N);
        index_t row_offset = mask_offset(row), visible = visible_keys(row),
            key = first_key + int(position % MMA_N);
        EACH(j, TILE_KV / MMA_N) {
            scores[j][i] = apply_mask(scores[j][i], row_offset, visible, key + j * MMA_N);
        }
    }
}

// If a score exceeds the threshold, raises `row_maxes` and rescales the sums to match.
void update_maxes() {
    FloatFragment new_max = row_maxes;
    bool exceeded = false;
    EACH_ELEMENT(i) {
        EACH(j, TILE_KV / MMA_N) new_max[i] = max(new_max[i], scores[j][i]);
        exceeded = exceeded || new_max[i] - row_maxes[i] > RESCALE_THRESHOLD;
    }
    if (!subgroupAny(exceeded)) return;
    to_scratch(new_max);
    EACH_BY_LANE(row, MMA_M) {
        vec4 maxes = vec4(INITIAL_MAX);
        EACH(k, MMA_N / 4) maxes = max(maxes, from_scratch(row, k));
        uint row_max = floatBitsToUint(max(max(maxes.x, maxes.y), max(maxes.z, maxes.w)));
        EACH(k, MMA_N / 4) scratch[scratch_row(row) + k] = uvec4(row_max);
    }
    sync_lanes();
    coopMatLoad(new_max, scratch, scratch_row(0), SCRATCH_PITCH, ROW_MAJOR);
    EACH_ELEMENT(i) {
        float rescale = shifted_exp(row_maxes[i], new_max[i]);
        row_sums[i] *= rescale;
        EACH(j, TILE_DV / MMA_N) output_sums[j][i] *= rescale;
    }
    row_maxes = new_max;
}

// Accumulates P @ V for SCRATCH_KEYS keys. P passes through `scratch` to become a float16 operand.
// The row sums are computed as P @ ones, so that they add the same float16-rounded probabilities.
void accumulate_pv(int key_in_step) {
    sync_lanes();
    EACH(j, SCRATCH_KEYS / MMA_N) {
        FloatFragment probs = scores[key_in_step / MMA_N + j];
        EACH_ELEMENT(i) probs[i] = shifted_exp(probs[i], row_maxes[i]);
        coopMatStore(HalfFragment(probs), scratch, scratch_row(0) + j * MMA_N / 8, SCRATCH_PITCH,
            ROW_MAJOR);
    }
    sync_lanes();
    EACH(k, SCRATCH_KEYS / MMA_K) {
        FragmentA probs;
        coopMatLoad(probs, scratch, scratch_row(0) + k * MMA_K / 8, SCRATCH_PITCH, ROW_MAJOR);
        row_sums = coopMatMulAdd(probs, FragmentB(1.0), row_sums);
        EACH(j, TILE_DV / MMA_N) {
            FragmentB values;
            coopMatLoad(values, staged_values,
                (key_in_step + k * MMA_K) * VALUE_PITCH + j * MMA_N / 8, VALUE_PITCH, ROW_MAJOR);
            output_sums[j] = coopMatMulAdd(probs, values, output_sums[j]);
        }
    }
}

// Stores this subgroup's rows. They pass through `scratch`, where their layout is known.
void store_rows() {
    const int LANES_PER_ROW = SUBGROUP / MMA_M;
    int row = int(gl_SubgroupInvocationID) / LANES_PER_ROW,
        lane_in_row = int(gl_SubgroupInvocationID) % LANES_PER_ROW;
    to_scratch(row_maxes);
    float row_max = from_scratch(row, 0).x;
    to_scratch(row_sums);
    float row_sum = from_scratch(row, 0).x;
    EACH(j, TILE_DV / MMA_N) {
        to_scratch(output_sums[j]);
        EACH(slot, (MMA_N / 4 + LANES_PER_ROW - 1) / LANES_PER_ROW) {
            int vec4_index = slot * LANES_PER_ROW + lane_in_row;
            if (MMA_N / 4 % LANES_PER_ROW != 0 && vec4_index >= MMA_N / 4) break;
            store_row(first_row() + row, j * MMA_N + 4 * vec4_index, row_max, row_sum,
                from_scratch(row, vec4_index));
        }
    }
}

void run(index_t group) {
    if (!find_tile(group, TILE_KV)) return;
    prefetch_kv(tile.first_key);
    for (int index = THREAD_INDEX; index < MMA_M * MMA_N; index += THREADS) {
        positions[index] = float(index);
    }
    read_queries();
    row_maxes = FloatFragment(INITIAL_MAX);
    row_sums = FloatFragment(0.0);
    EACH(j, TILE_DV / MMA_N) output_sums[j] = FloatFragment(0.0);
    // Under a causal mask the first row sees the fewest keys, so every row sees those.
    index_t unmasked_key_end = visible_keys(first_row());
    barrier();
    [[dont_unroll]] for (index_t first_key = tile.first_key; first_key < tile.end_key;
        first_key += TILE_KV) {
        stage_kv();
        barrier();
        prefetch_kv(first_key + TILE_KV);
        score_keys();
        if (MASK != 0 || first_key + TILE_KV > unmasked_key_end) mask_scores(first_key);
        update_maxes();
        EACH(k, TILE_KV / SCRATCH_KEYS) accumulate_pv(k * SCRATCH_KEYS);
        barrier();
    }
    store_rows();
}
