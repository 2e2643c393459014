// A thread keeps the sums of PIXELS pixels and 4 * QUADS output channels in registers. `weight` is
// (rows, columns, channels of a group, outputs), with the outputs padded to `p.pitch`.
// With ONE_GROUP a thread's outputs all read the same channels. With DEPTHWISE each reads its own.
#include "conv2d/finish.glsl"

x_t sums[PIXELS][QUADS][4];
Pixel taps[PIXELS];  // the pixels of `x` under one element of the window

void load_taps(index_t quad, out x_t x[PIXELS][4]) {
    EACH(i, PIXELS) {
        x[i] = x_t[4](x_t(0), x_t(0), x_t(0), x_t(0));
        if (in_x(taps[i])) x[i] = load_quad(taps[i], quad);
    }
}

// The first channel of `x` that an output reads. Padding outputs follow the last true one.
index_t first_channel(index_t channel_out) {
    index_t rest;
    return divmod(min(channel_out, p.outputs - 1), p.group_outputs, rest) * p.group_channels;
}

// Adds one element of the window, whose weights for output `first` begin at `start`.
void add_taps(index_t first, index_t start) {
    x_t x[PIXELS][4];
#if ONE_GROUP
    index_t low = first_channel(first);
    for (index_t quad = low >> 2; 4 * quad < low + p.group_channels; ++quad) {
        load_taps(quad, x);
        EACH(lane, 4) {
            // A zero weight would not do for padding and other groups: they may hold NaN.
            index_t channel = 4 * quad + lane - low;
            if (channel < 0 || channel >= p.group_channels) continue;
            EACH(q, QUADS) {
                weight_t w[4] = load4_weight(start + channel * p.pitch + 4 * q);
                EACH(i, PIXELS) {
                    EACH(k, 4) sums[i][q][k] += x[i][lane] * x_t(w[k]);
                }
            }
        }
    }
#else
    for (index_t channel = 0; channel < p.group_channels; ++channel) {
#if DEPTHWISE
        load_taps(first >> 2, x);
#else
        EACH(k, 4) {
            index_t source = first_channel(first + k) + channel;
            EACH(i, PIXELS) {
                x[i][k] = x_t(0);
                if (in_x(taps[i])) x[i][k] = load_channel(taps[i], source);
            }
        }
#endif
        weight_t w[4] = load4_weight(start + channel * p.pitch);
        EACH(i, PIXELS) {
            EACH(k, 4) sums[i][0][k] += x[i][k] * x_t(w[k]);
        }
    }
#endif
}

void run(index_t group) {
    // Neighbouring threads take neighbouring pixels, and so the same weights.
    index_t slot, first = 4 * QUADS * divmod(group * THREADS + THREAD, p.slots, slot);
    if (first >= p.outputs) return;
    Pixel pixels[PIXELS];
    EACH(i, PIXELS) {
        pixels[i] = pixel_of(min(slot + i * p.slots.value, p.pixels - 1));
        EACH(k, 4 * QUADS) sums[i][k >> 2][k & 3] = x_t(0);
    }

    for (index_t tap = 0; tap < p.taps; ++tap) {
        index_t right, down = divmod(tap, p.window_columns, right);
        down = down * p.dilation[0] - p.padding[0];
        right = right * p.dilation[1] - p.padding[1];
        EACH(i, PIXELS) {
            taps[i] = Pixel(pixels[i].image, pixels[i].row * p.stride[0] + down,
                            pixels[i].column * p.stride[1] + right);
        }
        add_taps(first, tap * p.group_channels * p.pitch + first);
    }

    EACH(q, QUADS) {
        if (first + 4 * q >= p.outputs) break;
        EACH(i, PIXELS) finish(pixels[i], (first >> 2) + q, sums[i][q]);
        EACH(i, PIXELS) {
            if (slot + i * p.slots.value < p.pixels) store_quad(pixels[i], (first >> 2) + q, sums[i][q]);
        }
    }
}
