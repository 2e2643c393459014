// Four channels of one pixel at a time, from `x` and to `y`. Both are (N, C, H, W), in any storage;
// a Buffer `y` is dense. Lanes past the last channel hold anything.

struct Pixel { index_t image, row, column; };

index_t quads_of(index_t channels) { return (channels + 3) >> 2; }

// The pixel of `y` with this row-major number.
Pixel pixel_of(index_t number) {
    Pixel at;
    at.image = divmod(divmod(number, p.columns, at.column), p.rows, at.row);
    return at;
}

bool in_x(Pixel at) {
    return at.row >= 0 && at.row < p.sizes[0] && at.column >= 0 && at.column < p.sizes[1];
}

#if X_TEXTURE
x_t[4] load_quad(Pixel at, index_t quad) {
    return load_texel_x(ivec3(at.column, at.row, at.image * quads_of(p.channels) + quad));
}

x_t load_channel(Pixel at, index_t channel) {
    x_t q[4] = load_quad(at, channel >> 2);
    int lane = int(channel & 3);
    return lane < 2 ? (lane == 0 ? q[0] : q[1]) : (lane == 2 ? q[2] : q[3]);
}
#else
x_t load_channel(Pixel at, index_t channel) {
    return load_x(at.image * p.steps[0] + channel * p.steps[1] + at.row * p.steps[2]
                  + at.column * p.steps[3]);
}

x_t[4] load_quad(Pixel at, index_t quad) {
    x_t q[4];
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        q[lane] = load_channel(at, min(4 * quad + lane, p.channels - 1));
    }
    return q;
}
#endif

void store_quad(Pixel at, index_t quad, y_t q[4]) {
#if Y_TEXTURE
    store_texel_y(ivec3(at.column, at.row, at.image * quads_of(p.outputs) + quad), q);
#else
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        index_t channel = 4 * quad + lane;
        if (channel < p.outputs) {
            index_t plane = at.image * p.outputs + channel;
            store_y((plane * p.rows.value + at.row) * p.columns.value + at.column, q[lane]);
        }
    }
#endif
}
