// Brings an int4 weight to the panels of shaders/matmul/, as the operand b, decoding it on the way.
// A column of the tile is a row of W.
#include "int4/read.glsl"
#include "matmul/staging.glsl"
#if FRAGMENTS
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif

#define SPANS (COLUMNS * DEPTH / 32)
#define SPAN_LOADS ((SPANS + THREADS - 1) / THREADS)
#define FINISHES_COLUMNS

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

PairBits load_pair_bits(index_t row, index_t span) {
    return read_pair(address_coefficients(coefficient_index(row, span)));
}

uvec4 fetched_words[SPAN_LOADS];
PairBits fetched_pairs[SPAN_LOADS];

// The (span, column) of a panel that is a thread's load i. Neighbours read 32 bytes of one row.
ivec2 span_cell(int i) {
    const int SIDE_BY_SIDE = DEPTH > 32 ? 2 : 1;
    uint n = uint(i * THREADS + THREAD) % SPANS;
    return ivec2(n % SIDE_BY_SIDE + n / (SIDE_BY_SIDE * COLUMNS) * SIDE_BY_SIDE, n / SIDE_BY_SIDE % COLUMNS);
}

index_t weight_row(int column) { return min(tile.column + column, p.outputs - 1); }

// Spans past the end repeat the last, and meet zeros of x.
void fetch_b(int first, bool ragged) {
    REPEAT(i, SPAN_LOADS) {
        ivec2 cell = span_cell(i);
        index_t span = ((tile.at.b + first) >> 5) + cell.x;
        if (ragged) span = min(span, span_count() - 1);
        fetched_words[i] = load_span(weight_row(cell.y), span);
        fetched_pairs[i] = load_pair_bits(weight_row(cell.y), span);
    }
}

#if FRAGMENTS
// Weights may be too large or too small for float16, so each row is scaled by a power of two that
// brings its largest just under 2^15. This holds that weight's float32 exponent.
shared uint exponents[COLUMNS];
float scales[SPAN_LOADS];

float scale_of(int column) { return uintBitsToFloat(268u - exponents[column] << 23); }
float unscale_of(int column) { return uintBitsToFloat(exponents[column] - 14u << 23); }

void prepare_columns() {
    for (int column = THREAD; column < COLUMNS; column += THREADS) exponents[column] = 15u;
    barrier();
    const int SHARERS = max(THREADS / COLUMNS, 1);
    index_t step = index_t(1) << p.group_shift, first = tile.at.b >> 5 & -step;
    index_t last = (tile.at.b + tile.terms - 1) >> 5;
    for (int column = THREAD & (COLUMNS - 1); column < COLUMNS; column += THREADS) {
        float largest = 0.0;
        for (index_t span = first + 8 * step * (THREAD / COLUMNS); span <= last; span += 8 * step * SHARERS) {
            REPEAT(i, 8) {
                vec2 pair = abs(decode_pair(load_pair_bits(weight_row(column), min(span + i * step, last))));
                largest = max(largest, 8.0 * pair.x + pair.y);
            }
        }
        atomicMax(exponents[column], floatBitsToUint(largest) >> 23 & 255u);
    }
    barrier();
    REPEAT(i, SPAN_LOADS) scales[i] = scale_of(span_cell(i).y);
}

uint two_weights(uint word, int i, vec2 pair) {
#if INTERLEAVED
    // Under the exponent of 1024 or of 64, the lowest bit of a low or high nibble is worth 1.
    uint bits = word >> 8 * (i / 2) & (i % 2 == 0 ? 0x000f000fu : 0x00f000f0u) | (i % 2 == 0 ? 0x64006400u : 0x54005400u);
    f16vec2 levels = unpackFloat2x16(bits) - f16vec2(i % 2 == 0 ? 1032 : 72);
    return packFloat2x16(fma(levels, f16vec2(pair.x), f16vec2(pair.y)));
#else
    return packFloat2x16(f16vec2(weight_at(word, 2 * i, pair), weight_at(word, 2 * i + 1, pair)));
#endif
}
#else
float unscale_of(int column) { return 1.0; }
void prepare_columns() {}
#endif

void publish_b(int stage) {
    if (SPANS < THREADS && THREAD >= SPANS) return;
    int start = stage * STAGE_SIZE + B_START;
    REPEAT(i, SPAN_LOADS) {
        ivec2 cell = span_cell(i);
#if FRAGMENTS
        vec2 pair = decode_pair(fetched_pairs[i]) * scales[i];
        REPEAT(word, 4) {
            uvec4 run;
            REPEAT(j, 4) run[j] = two_weights(fetched_words[i][word], j, pair);
            panels[start + cell.y * B_PITCH + 4 * cell.x + word] = run;
        }
#else
        REPEAT(k, 32) {
            float weight = weight_at(fetched_words[i][k / 8], k % 8, decode_pair(fetched_pairs[i]));
            panels[start + (32 * cell.x + k) * B_PITCH + cell.y] = weight;
        }
#endif
    }
}

float finish_column(int column, float sum) {
    sum *= unscale_of(column);
#if BIAS
    if (tile.part == 0) sum += load_bias(weight_row(column));
#endif
    return sum;
}
