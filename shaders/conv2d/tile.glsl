// A convolution as a matrix product whose left operand is never built: a workgroup sums ROWS pixels
// by COLUMNS outputs, and gathers DEPTH terms at a time into panels in shared memory. A quad is
// four terms: four channels under one element of the window. CHUNK quads in a row share an element.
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
void multiply(int stage);
void store_sums();

struct Tile {
    index_t pixel, column, part;  // the first pixel and output, and which part of the terms
    index_t end;                  // of the outputs of its group
    index_t quad;                 // the first of `x` that its group reads
} tile;

// LANES threads take neighbouring pixels. Each gathers SHARE quads for each of its PIXELS.
#define LANES (ROWS < THREADS ? ROWS : THREADS)
#define PIXELS (ROWS / LANES)
#define SHARE (DEPTH / 4 * LANES / THREADS)
#define TOGETHER (SHARE < CHUNK ? SHARE : CHUNK)
#define OWN_ROW (THREAD & (LANES - 1))
#define OWN_QUAD ((THREAD >> findLSB(LANES)) * SHARE)

Pixel corners[PIXELS];  // of the windows
Quad gathered[PIXELS][SHARE];
int lanes_left[SHARE];  // the channels from each quad's first to the last of the group

Quad load_raw(Pixel at, index_t quad) {
#if !FRAGMENTS
    x_t q[4] = load_quad(at, quad);
    return Quad(q[0], q[1], q[2], q[3]);
#elif X_TEXTURE
    return load_texel_words_x(texel_of(at, quad, p.channels));
#else
    Quad q;
    EACH(k, 4) q[k] = read_2(address_x(x_index(at, CHUNK > 1 ? 4 * quad + k : min(4 * quad + k, p.channels - 1))));
    return q;
#endif
}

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
                EACH(j, TOGETHER) gathered[i][n * TOGETHER + j] = load_raw(at, tile.quad + quad + j);
            }
        }
    }
}

// A zero weight would not do for the lanes past the last channel: they may hold NaN.
Quad cleaned(int i, int n) {
    if (CHUNK > 1) return gathered[i][n];
    return mix(Quad(0), gathered[i][n], lessThan(ivec4(0, 1, 2, 3), ivec4(lanes_left[n])));
}

void publish_x(int stage) {
    EACH(i, PIXELS) {
        int row = OWN_ROW + i * LANES;
#if FRAGMENTS
        EACH(n, SHARE / 2) {
            uvec4 a = cleaned(i, 2 * n), b = cleaned(i, 2 * n + 1);
            uvec4 run = uvec4(a.xz, b.xz) + (uvec4(a.yw, b.yw) << 16);
            panels[stage * STAGE_SIZE + row * X_PITCH + (OWN_QUAD >> 1) + n] = run;
        }
#else
        EACH(n, SHARE) panels[stage * STAGE_SIZE + (OWN_QUAD + n) * X_PITCH + row] = cleaned(i, n);
#endif
    }
}

#define RUNS (DEPTH * COLUMNS / RUN)
#define LOADS ((RUNS + THREADS - 1) / THREADS)

Quad weights[LOADS];

// The (run, term) in a panel of a thread's load i.
ivec2 weight_cell(int i) {
    const int ACROSS = COLUMNS / RUN;
    int n = THREAD & (RUNS - 1);
    return ivec2(n & (ACROSS - 1), (n >> findLSB(ACROSS)) + i * (THREADS / ACROSS));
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

void publish_weights(int stage) {
    if (RUNS < THREADS && THREAD >= RUNS) return;
    EACH(i, LOADS) {
        ivec2 cell = weight_cell(i);
        panels[stage * STAGE_SIZE + WEIGHT_START + cell.y * WEIGHT_PITCH + cell.x] = weights[i];
    }
}

// Writes the terms that have arrived to shared memory, and asks for those from `next` on.
void refill(int stage, index_t next, index_t end) {
    publish_x(stage);
    publish_weights(stage);
    fetch_x(next, end);
    fetch_weights(next);
}

// Stores COUNT quads of outputs of the tile's pixel `row`: from quad `first` on, `gap` apart.
void store_quads(int row, int first, int gap, Sum sums[COUNT][4]) {
    index_t number = tile.pixel + row, start = (tile.column >> 2) + first, last = (tile.end - 1) >> 2;
    if (number >= p.pixels) return;
#ifdef y_t
    Pixel at = pixel_of(number);
    REPEAT(j, COUNT) finish(at, min(start + j * gap, last), sums[j]);
    REPEAT(j, COUNT) if (start + j * gap <= last) store_quad(at, start + j * gap, sums[j]);
#else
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
    tile.pixel = down * ROWS;
    tile.column = channel_group * p.group_outputs + across * COLUMNS;
    tile.end = (channel_group + 1) * p.group_outputs;
    tile.quad = channel_group * p.group_channels >> 2;
    EACH(i, PIXELS) {
        Pixel at = pixel_of(min(tile.pixel + OWN_ROW + i * LANES, p.pixels - 1));
        corners[i] = Pixel(at.image, at.row * p.stride[0] - p.padding[0], at.column * p.stride[1] - p.padding[1]);
    }
}

void run(index_t group) {
    find_tile(group);
    index_t term = tile.part * p.part, end = min(term + p.part, p.terms);
    fetch_x(term, end);
    fetch_weights(term);
    clear_sums();
    refill(0, term + DEPTH, end);
    barrier();
    [[dont_unroll]] for (int stage = 0; term < end; term += DEPTH) {
#if STAGES == 2
        refill(1 - stage, term + 2 * DEPTH, end);
        multiply(stage);
        stage = 1 - stage;
#else
        multiply(0);
        barrier();
        refill(0, term + 2 * DEPTH, end);
#endif
        barrier();
    }
    store_sums();
}
