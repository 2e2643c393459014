// One step of a Householder reduction: makes reflector p.step from that line of `a`, from that
// position on, and applies it to the later lines up to p.lines. The first line's team stores it.
//
// Long lines are cut into parts. A first dispatch then MEASURES and a second APPLIES.
#include "spectral/team.glsl"

void run(index_t group) {
    index_t tile, part, matrix = divmod(divmod(group, p.tiles, tile), p.parts, part);
    index_t line = p.step + line_of_team(tile);
    int lane = lane_in_team(), lanes = int(p.lanes);
    bool present = line < p.lines;
    line = min(line, p.lines - 1);
    index_t pivot = matrix * p.strides[0] + p.step * p.strides[1];
    index_t own = matrix * p.strides[0] + line * p.strides[1];
    index_t start = p.step + 1 + part * p.part, stride = p.strides[2];
    index_t end = present ? min(p.rows, start + p.part) : 0;
    // Each line has a sum for each part, and then its first element, which APPLIES overwrites.
    index_t sums = (matrix * p.lines + line) * (p.parts.value + 1);
    index_t pivot_sums = (matrix * p.lines + p.step) * (p.parts.value + 1);

    scalar_t product = ZERO;
    real_t tail = real_t(0);
#if MEASURES
    scalar_t first = load_a(own + p.step * stride);
    for (index_t i = start + lane; i < end; i += LOADS * lanes) {
        scalar_t x[LOADS], y[LOADS];
        EACH_LOAD(k) {
            index_t at = min(i + k * lanes, end - 1) * stride;
            x[k] = load_a(pivot + at);
            y[k] = load_a(own + at);
        }
        EACH_LOAD(k) if (i + k * lanes < end) {
            product += inner(x[k], y[k]);
            tail += squared_size(x[k]);
        }
    }
#else
    scalar_t first = load_sums(sums + p.parts.value);
    for (index_t i = lane; i < p.parts.value; i += lanes) {
        product += load_sums(sums + i);
        tail += real_part(load_sums(pivot_sums + i));
    }
#endif
    scalar_t pivot_first = load_a(pivot + p.step * stride);
#if MEASURES && APPLIES
    // Every lane must have read `first` before one overwrites it, and a barrier alone orders only
    // shared memory.
    groupMemoryBarrier();
#endif
    sum_over_team(product, tail, lanes, int(p.spacing));
    if (!present) return;

#if APPLIES
    Reflector h = reflector_of(pivot_first, tail);
    bool leads = lane == 0 && part == 0;
    scalar_t share = reflected_share(h, first, product), scaled_share = times(h.scale, share);
    index_t number = matrix * p.count + p.step, vector = number * p.rows;
    for (index_t i = start + lane; i < end; i += LOADS * lanes) {
        scalar_t x[LOADS], y[LOADS];
        EACH_LOAD(k) {
            index_t at = min(i + k * lanes, end - 1) * stride;
            x[k] = load_a(pivot + at);
            y[k] = load_a(own + at);
        }
        EACH_LOAD(k) {
            index_t at = i + k * lanes;
            if (at < end && line == p.step) store_vectors(vector + at, times(x[k], h.scale));
            if (at < end && line != p.step) {
                store_a(own + at * stride, y[k] - times(x[k], scaled_share));
            }
        }
    }
    if (line != p.step) {
        if (leads) store_a(own + p.step * stride, first - share);
    } else if (part == 0) {
        for (index_t i = lane; i <= p.step; i += lanes) {
            store_vectors(vector + i, i < p.step ? ZERO : ONE);
        }
        if (leads) {
            store_taus(number, h.tau);
            store_heads(number, h.head);
        }
    }
#else
    if (lane == 0) {
        store_sums(sums + part, product);
        if (part == 0) store_sums(sums + p.parts.value, first);
    }
#endif
}
