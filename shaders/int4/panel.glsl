// Brings an int4 weight to the panels of shaders/matmul/, as the operand b, decoding it on the way.
#include "int4/columns.glsl"
#include "matmul/staging.glsl"

#define SPANS (COLUMNS * DEPTH / 32)
#define SPAN_LOADS ((SPANS + THREADS - 1) / THREADS)

uvec4 fetched_words[SPAN_LOADS];
PairBits fetched_pairs[SPAN_LOADS];
float scales[SPAN_LOADS];

// The (span, column) of a panel that is a thread's load i. Neighbours read 32 bytes of one row.
ivec2 span_cell(int i) {
    const int ABREAST = DEPTH > 32 ? 2 : 1;
    uint n = uint(i * THREADS + THREAD) % SPANS;
    return ivec2(n % ABREAST + n / (ABREAST * COLUMNS) * ABREAST, n / ABREAST % COLUMNS);
}

void prepare_columns() {
#if FRAGMENTS
    find_scales();
    REPEAT(i, SPAN_LOADS) scales[i] = scale_of(span_cell(i).y);
#endif
}

void fetch_b(int first, bool ragged) {
    REPEAT(i, SPAN_LOADS) {
        ivec2 cell = span_cell(i);
        index_t span = span_of(first + 32 * cell.x);
        fetched_words[i] = load_span(weight_row(cell.y), span);
        fetched_pairs[i] = load_pair_bits(cell.y, span);
    }
}

void publish_b(int stage) {
    if (SPANS < THREADS && THREAD >= SPANS) return;
    int start = stage * STAGE_SIZE + B_START;
    REPEAT(i, SPAN_LOADS) {
        ivec2 cell = span_cell(i);
        vec2 pair = decode_pair(fetched_pairs[i]);
#if FRAGMENTS
        REPEAT(word, 4) {
            uvec4 run;
            EACH(j, 4) run[j] = packFloat2x16(two_weights(fetched_words[i][word], j, pair * scales[i]));
            panels[start + cell.y * B_PITCH + 4 * cell.x + word] = run;
        }
#else
        REPEAT(k, 32) {
            float weight = weight_at(fetched_words[i][k / 8], k % 8, pair);
            panels[start + (32 * cell.x + k) * B_PITCH + cell.y] = weight;
        }
#endif
    }
}
