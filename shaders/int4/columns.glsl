// An int4 weight as the operand b of a tile of shaders/matmul/. A column of the tile is a row of W.
#include "int4/read.glsl"
#include "matmul/tile.glsl"

// A scale and offset stay bits until they are used: decoding them would wait for the load.
#if COEFFICIENT_BYTES == 2
#define PairBits uint
#define read_pair read_4
#define decode_pair unpackHalf2x16
#else
#define PairBits uvec2
#define read_pair read_8
#define decode_pair uintBitsToFloat
#endif

index_t weight_row(int column) { return min(tile.column + column, p.outputs - 1); }

// The span that holds a term of the tile. Terms past the end meet zeros of x, so any span will do.
index_t span_of(int term) { return tile.at.b + min(term, tile.terms - 1) >> 5; }

PairBits load_pair_bits(int column, index_t span) {
    return read_pair(address_coefficients(coefficient_index(weight_row(column), span)));
}

#if FRAGMENTS
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

// Weights may be too large or too small for float16, so each row is scaled by a power of two that
// brings its largest just under 2^15. This holds that weight's float32 exponent.
shared uint exponents[COLUMNS];

float scale_of(int column) { return uintBitsToFloat(268u - exponents[column] << 23); }
float unscale_of(int column) { return uintBitsToFloat(exponents[column] - 14u << 23); }

void find_scales() {
    for (int column = THREAD; column < COLUMNS; column += THREADS) exponents[column] = 15u;
    barrier();
    const int SHARERS = max(THREADS / COLUMNS, 1);
    int group = 32 << p.group_shift, first = -int(tile.at.b & (group - 1));
    for (int n = THREAD; n < SHARERS * COLUMNS; n += THREADS) {
        int column = int(uint(n) % COLUMNS), sharer = int(uint(n) / COLUMNS);
        float largest = 0.0;
        for (int term = first + 8 * group * sharer; term < tile.terms; term += 8 * group * SHARERS) {
            REPEAT(i, 8) {
                vec2 pair = abs(decode_pair(load_pair_bits(column, span_of(term + i * group))));
                largest = max(largest, 8.0 * pair.x + pair.y);
            }
        }
        atomicMax(exponents[column], floatBitsToUint(largest) >> 23 & 255u);
    }
    barrier();
}

// Weights i and i + 4 of a word, which are the cheapest two to decode together.
f16vec2 two_weights(uint word, int i, vec2 pair) {
#if COEFFICIENT_BYTES == 2
    // Under the exponent of 1024 or of 64, the lowest bit of a low or a high nibble is worth 1.
    // With all exponent bits set first, one mask picks both the nibbles and the exponent.
    bool low = i % 2 == 0;
    uint bits = (word >> 8 * (i / 2) | 0x7c007c00u) & (low ? 0x640f640fu : 0x54f054f0u);
    f16vec2 levels = unpackFloat2x16(bits) - f16vec2(low ? 1024 + 8 : 64 + 8);
    return fma(levels, f16vec2(pair.x), f16vec2(pair.y));
#else
    return f16vec2(weight_at(word, i, pair), weight_at(word, i + 4, pair));
#endif
}

// Eight float16 values of x in the same order: 0, 4, 1, 5, 2, 6, 3, 7.
uvec4 interleave(uvec4 run) {
    return uvec4(run.x & 0xffffu | run.z << 16, run.x >> 16 | run.z & 0xffff0000u,
                 run.y & 0xffffu | run.w << 16, run.y >> 16 | run.w & 0xffff0000u);
}
#else
float unscale_of(int column) { return 1.0; }
#endif

float finish_column(int column, float sum) {
    sum *= unscale_of(column);
#if BIAS
    if (tile.part == 0) sum += load_bias(weight_row(column));
#endif
    return sum;
}
