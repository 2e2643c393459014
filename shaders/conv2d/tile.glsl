// A convolution as a matrix product whose left operand is never built: a workgroup sums ROWS pixels
// by COLUMNS outputs, and gathers DEPTH terms at a time into panels in shared memory. A quad is
// four terms: four channels under one element of the window. CHUNK quads in a row share an element.
//
// With a SLIDE above one, a panel is a whole row of the window, but only its first element is
// gathered: the next is what the next pixel gathered. The lines of pixels then get further columns
// for the padding, and tiles overlap. The sums of such spare pixels are not stored.
#include "conv2d/finish.glsl"

// Unrolled on a GPU only: a software driver takes seconds to compile these loops so.
#define REPEAT(i, count) [[STEP_LOOP]] for (int i = 0; i < (count); ++i)

#if FRAGMENTS
#define Quad uvec4  // the bits of four float16 values, one in each word
#define RUN 8       // the weights in one load
#else
#define RUN 4
#endif
shared Quad panels[SHARED];

// The shader that includes this file keeps the sums, and defines these.
void clear_sums();
void multiply();
void store_sums();

struct Tile {
    index_t pixel, column, part;  // the first pixel and output, and which part of the terms
    index_t end;                  // of the outputs of its group
    index_t quad;                 // the first of `x` that its group reads
} tile;

// Pixels go along lines or, if `p.paired` is one, zigzag along pairs of lines.
Pixel pixel_in_tile(int row) {
    Pixel at;
    index_t number = tile.pixel + row, lines = divmod(number >> p.paired, p.line, at.column);
    at.image = divmod((lines << p.paired) + (number & p.paired), p.rows, at.row);
    return at;
}

// LANES threads take neighbouring pixels. Each gathers SHARE quads for each of its PIXELS.
#define LANES (THREADS * SHARE / (DEPTH / SLIDE / 4))
#define PIXELS (ROWS / LANES)
#define TOGETHER (SHARE < CHUNK ? SHARE : CHUNK)
#define OWN_ROW (THREAD & (LANES - 1))
#define OWN_QUAD ((THREAD >> findLSB(LANES)) * SHARE)

Pixel corners[PIXELS];  // of the windows
Quad gathered[PIXELS][SHARE];
int lanes_left[SHARE];  // how many lanes of each quad are channels; all are, if CHUNK is above one

// Padding and terms past the end are zeros.
void fetch_x(index_t term, index_t end) {
    EACH(n, SHARE / TOGETHER) {
        index_t number = (term >> 2) + OWN_QUAD + n * TOGETHER, down, right;
        index_t chunk = divmod(divmod(number >> findLSB(CHUNK), p.window[1], right), p.window[0], down);
        index_t quad = chunk * CHUNK + (number & (CHUNK - 1));
        lanes_left[n] = int(min(p.group_channels - 4 * quad, 4));
        EACH(i, PIXELS) {
            Pixel at = corners[i];
            at.row += down * p.dilation[0];
            at.column += right * p.dilation[1];
            EACH(j, TOGETHER) gathered[i][n * TOGETHER + j] = Quad(0);
            if (all(bvec2(in_x(at), 4 * number < end))) {
                EACH(j, TOGETHER) {
                    x_t q[4] = load_quad(at, tile.quad + quad + j);
                    gathered[i][n * TOGETHER + j] = Quad(q[0], q[1], q[2], q[3]);
                }
            }
        }
    }
}

// A zero weight would not do for the lanes past the last channel: they may hold NaN.
#if FRAGMENTS
uvec2 cleaned(int i, int n) {
    uvec2 pairs = gathered[i][n].xz + (gathered[i][n].yw << 16);
    if (CHUNK > 1) return pairs;
    uvec4 kept = mix(uvec4(0), uvec4(0xffff), lessThan(ivec4(0, 1, 2, 3), ivec4(lanes_left[n])));
    return pairs & (kept.xz | kept.yw << 16);
}
#else
Quad cleaned(int i, int n) {
    if (CHUNK > 1) return gathered[i][n];
    return mix(Quad(0), gathered[i][n], lessThan(ivec4(0, 1, 2, 3), ivec4(lanes_left[n])));
}
#endif

void publish_x() {
    EACH(i, PIXELS) {
        int row = OWN_ROW + i * LANES;
#if FRAGMENTS
        EACH(n, SHARE / 2) {
            uvec4 run = uvec4(cleaned(i, 2 * n), cleaned(i, 2 * n + 1));
            panels[row * X_PITCH + (OWN_QUAD >> 1) + n] = run;
        }
#else
        EACH(n, SHARE) panels[(OWN_QUAD + n) * X_PITCH + row] = cleaned(i, n);
#endif
    }
}

#define RUNS (DEPTH * COLUMNS / RUN)
#define LOADS ((RUNS + THREADS - 1) / THREADS)

Quad weights[LOADS];

// The (run, term) in a panel of a thread's load i.
ivec2 weight_cell(int i) {
    const int ACROSS = COLUMNS / RUN;
    return ivec2(THREAD & (ACROSS - 1), (THREAD >> findLSB(ACROSS)) + i * (THREADS / ACROSS));
}

// Terms past the end read the row of zeros. The sums of outputs past the end are not stored.
void fetch_weights(index_t term) {
    EACH(i, LOADS) {
        ivec2 cell = weight_cell(i);
        index_t at = min(term + cell.y, p.terms) * p.pitch + min(tile.column + RUN * cell.x, p.pitch - RUN);
#if FRAGMENTS
        weights[i] = load_words_weight(at);
#else
        weight_t w[4] = load4_weight(at);
        weights[i] = Quad(w[0], w[1], w[2], w[3]);
#endif
    }
}

void publish_weights() {
    EACH(i, LOADS) {
        ivec2 cell = weight_cell(i);
        if (RUNS < (i + 1) * THREADS && cell.y >= DEPTH) break;
        panels[WEIGHT_START + cell.y * WEIGHT_PITCH + cell.x] = weights[i];
    }
}

#ifdef y_t
void store_finished(Pixel at, index_t quad, Sum sums[4]) {
#if FRAGMENTS
    // The device's own rounding takes a tenth of the instructions.
    uint bits[4];
    EACH(k, 4) bits[k] = packFloat2x16(f16vec2(sums[k], 0));
    store_quad(at, quad, bits);
#else
    store_quad(at, quad, sums);
#endif
}
#endif

// Stores COUNT quads of outputs of the tile's pixel `row`: from quad `first` on, `gap` apart.
void store_quads(int row, int first, int gap, Sum sums[COUNT][4]) {
    Pixel at = pixel_in_tile(row);
    if (at.image >= p.images || at.column >= p.columns.value || row > ROWS - SLIDE) return;
    index_t start = (tile.column >> 2) + first, last = (tile.end - 1) >> 2;
#ifdef y_t
    REPEAT(j, COUNT) finish(at, min(start + j * gap, last), sums[j]);
    REPEAT(j, COUNT) if (start + j * gap <= last) store_finished(at, start + j * gap, sums[j]);
#else
    index_t number = (at.image * p.rows.value + at.row) * p.columns.value + at.column;
    REPEAT(j, COUNT) {
        index_t quad = start + j * gap;
        if (quad <= last) store4_parts(tile.part * p.part_size + 4 * (quad * p.pixels + number), sums[j]);
    }
#endif
}

// Tiles of the same pixels run together, so that `x` comes from memory once.
void find_tile(index_t group) {
    index_t across, channel_group, down;
    tile.part = divmod(divmod(divmod(group, p.tiles[0], across), p.tiles[1], channel_group), p.tiles[2], down);
    tile.pixel = down * (ROWS - SLIDE + 1);
    tile.column = channel_group * p.group_outputs + across * COLUMNS;
    tile.end = (channel_group + 1) * p.group_outputs;
    tile.quad = channel_group * p.group_channels >> 2;
    EACH(i, PIXELS) {
        corners[i] = tap_of(pixel_in_tile(OWN_ROW + i * LANES), 0, 0);
        // A pixel past the last is put below `x`, where it gathers zeros.
        if (corners[i].image >= p.images) corners[i].row = p.sizes[0];
    }
}

void run(index_t group) {
    find_tile(group);
    index_t term = tile.part * p.part, end = min(term + p.part, p.terms);
    fetch_x(term, end);
    fetch_weights(term);
    clear_sums();
    // The next panels are on their way while these are multiplied.
    [[dont_unroll]] while (term < end) {
        publish_x();
        publish_weights();
        term += DEPTH;
        if (term < end) {
            fetch_x(term, end);
            fetch_weights(term);
        }
        barrier();
        multiply();
        barrier();
    }
    store_sums();
}
