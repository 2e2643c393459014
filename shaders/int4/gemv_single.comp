// y = W @ x for an int4 weight and one row of x (GEMV), which is bound by reading W. A workgroup
// takes p.weight_rows rows of W. Each thread keeps 32 elements of x (one block) in registers, and
// steps through those rows four at a time.
//
// FACTORED  Use factored_dot, which is faster but rounds more.
// BIAS      The size in bytes of an element of the operand `bias`, or 0 if there is none.
// NORM      Apply an RMS norm to x. Its weight scales x, and 1 / RMS scales the finished sums.
// SWIGLU    y is silu(gate) * up, where gate and up are the two halves of W @ x. A workgroup takes
//           the same rows of both.
#include "int4/four_rows.glsl"
#include "math/bits.glsl" float

#define SUBGROUPS (THREADS / SUBGROUP)
#define HALVES (1 + SWIGLU)
#define SQUARES MAX_WEIGHT_ROWS  // the column of `partial_sums` for the sum of squares of x

shared float partial_sums[SUBGROUPS][MAX_WEIGHT_ROWS + 1];
float x[4][8], x_sum;  // this thread's block of x, as eight values for each word of W, and its sum

// Returns the block's sum of squares, with NORM.
float load_x_block(index_t block) {
    vec4 totals = vec4(0.0), squares = vec4(0.0);
    EACH(w, 4) {
        x[w] = load8_x(0, 32 * block + 8 * w);
#if NORM
        float weights[8] = load8_norm_weight(0, 32 * block + 8 * w);
        EACH(i, 8) {
            squares[w] += x[w][i] * x[w][i];
            x[w][i] *= weights[i];
        }
#endif
        EACH(i, 8) totals[w] += x[w][i];
    }
    x_sum = (totals.x + totals.y) + (totals.z + totals.w);
    // p.subnormal is the bits of a float16 subnormal, passed at run time so that it is not folded.
    // factored_dot fails on a device that flushes subnormals. An infinite x_sum makes four_dots
    // fall back to decoded_dot.
    if (unpackHalf2x16(uint(p.subnormal)).x == 0.0) x_sum = infinity(x_sum);
    return (squares.x + squares.y) + (squares.z + squares.w);
}

float decoded_dot(uvec4 words, vec2 scale_offset) {
    vec2 sums = vec2(0.0);
    EACH(w, 4) EACH(i, 8) sums[i & 1] += x[w][i] * weight_at(words[w], i, scale_offset);
    return sums.x + sums.y;
}

// scale * sum(q * x) + offset * sum(x). Two nibbles, masked in place, are read as two subnormal
// float16 values. A weight then takes 2.6 instructions, against 4.1 in decoded_dot. Low nibbles
// come out as (q + 8) * 2^-24, and high ones as (q + 8) * 2^-20.
float factored_dot(uvec4 words, vec2 scale_offset) {
    float even = 0.0, odd = 0.0;
    EACH(w, 4) EACH(i, 2) {
        uint bytes = words[w] >> 8 * i;
        vec2 low = unpackHalf2x16(bytes & 0x000f000fu), high = unpackHalf2x16(bytes & 0x00f000f0u);
        EACH(side, 2) {
            even += x[w][4 * side + 2 * i] * low[side];
            odd += x[w][4 * side + 2 * i + 1] * high[side];
        }
    }
    return (even * exp2(24.0) + (odd * exp2(20.0) - 8.0 * x_sum)) * scale_offset.x
        + x_sum * scale_offset.y;
}

// The dot products of one block of x with rows n to n + 3 of W.
vec4 four_dots(FourRows rows, index_t n, index_t block) {
    vec4 sums;
#if FACTORED
    EACH(r, 4) sums[r] = factored_dot(rows.words[r], scale_offset_of(rows, r));
    // With an infinity in x, the factored form can give NaN where the true product does not.
    if (!is_finite((sums.x + sums.y) + (sums.z + sums.w))) {
        [[dont_unroll]] for (int r = 0; r < 4; ++r) {
            index_t row = min(n + r, p.outputs - 1);
            sums = vec4(sums.yzw,
                decoded_dot(load_block(row, block), load_scale_offset(row, block)));
        }
    }
#else
    EACH(r, 4) sums[r] = decoded_dot(rows.words[r], scale_offset_of(rows, r));
#endif
    return sums;
}

// Returns the subgroup's sum of component `lane % 4`. The first two shuffles each halve the number
// of components that a lane keeps.
float subgroup_sum(vec4 sums, int lane) {
    bool upper = (lane & 2) != 0, odd = (lane & 1) != 0;
    vec2 two = (upper ? sums.zw : sums.xy) + subgroupShuffleXor(upper ? sums.xy : sums.zw, 2);
    float sum = (odd ? two.y : two.x) + subgroupShuffleXor(odd ? two.x : two.y, 1);
    [[unroll]] for (uint xor_mask = 4; xor_mask < SUBGROUP; xor_mask *= 2) {
        sum += subgroupShuffleXor(sum, xor_mask);
    }
    return sum;
}

// The row of W that is number `row` of this workgroup's.
index_t weight_row(index_t group, int row) {
    int rows_per_half = int(p.weight_rows) / HALVES;
    bool is_up = SWIGLU != 0 && row >= rows_per_half;
    return group * rows_per_half + row + (is_up ? p.outputs / 2 - rows_per_half : 0);
}

void add_partial_sum(int column, float sum, bool is_first_pass) {
    partial_sums[gl_SubgroupID][column] =
        is_first_pass ? sum : partial_sums[gl_SubgroupID][column] + sum;
}

float workgroup_sum(int column) {
    float sum = 0.0;
    EACH(s, SUBGROUPS) if (s * SUBGROUP < block_count()) sum += partial_sums[s][column];
    return sum;
}

void run(index_t group) {
    int lane = int(gl_SubgroupInvocationID), weight_rows = int(p.weight_rows),
        results = weight_rows / HALVES;
    // Biases are loaded first and decoded last, so that nothing waits for them.
    uint biases[HALVES];
    EACH(h, HALVES) biases[h] = 0u;
#if BIAS
    if (THREAD < results) EACH(h, HALVES) {
        index_t n = min(weight_row(group, h * results + THREAD), p.outputs - 1);
        biases[h] = JOIN(read_, BIAS)(address_bias(n));
    }
#endif

    [[dont_unroll]] for (index_t first_block = int(gl_SubgroupID) * SUBGROUP;
        first_block < block_count(); first_block += THREADS) {
        // Lanes past the end of the row repeat its last block, because all lanes must shuffle.
        index_t block = min(first_block + lane, block_count() - 1), n = weight_row(group, 0);
        bool in_row = block == first_block + lane;
        FourRows rows = load_four_rows(n, block);
        float squares = load_x_block(block);
#if NORM
#if BASIC_SUBGROUPS
        squares = subgroup_sum(vec4(in_row ? squares : 0.0), lane);
#else
        squares = subgroupAdd(in_row ? squares : 0.0);
#endif
        if (lane == 0) add_partial_sum(SQUARES, squares, first_block < THREADS);
#endif
        // A test before the first iteration makes NVIDIA's compiler delay the loads of W until x
        // has arrived. That pays only with NORM, whose own loads need the registers.
        int row = 0;
        if (NORM == 0 || weight_rows > 0) [[dont_unroll]] do {
            index_t next = weight_row(group, row + 4);
            vec4 sums = four_dots(rows, n, block);
            if (row + 4 < weight_rows) rows = load_four_rows(next, block);
            n = next;
            float sum = subgroup_sum(in_row ? sums : vec4(0.0), lane);
            if (lane < 4) add_partial_sum(row + lane, sum, first_block < THREADS);
        } while ((row += 4) < weight_rows);
    }
    barrier();
    index_t result = group * results + THREAD;
    if (THREAD >= results || result >= p.outputs / HALVES) return;
    float scale = 1.0, y[HALVES];
#if NORM
    scale = inversesqrt(workgroup_sum(SQUARES) / float(p.features) + p.eps);
#endif
    EACH(h, HALVES) {
        float bias = BIAS == 2 ? decode_float16(biases[h]) : decode_float32(biases[h]);
        y[h] = workgroup_sum(h * results + THREAD) * scale + bias;
    }
#if SWIGLU
    y[0] = y[0] / (1.0 + exp(-y[0])) * y[1];
#endif
    store_y(result, y[0]);
}
