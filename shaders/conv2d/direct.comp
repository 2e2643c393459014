// A thread keeps the sums of PIXELS pixels and 4 * QUADS output channels in registers. `weight` is
// (rows, columns, channels of a group, outputs), with the outputs padded to `p.pitch`.
// With ONE_GROUP a thread's outputs all read the same channels. With DEPTHWISE each reads its own.
//
// With TALL above one, which is then the height of the window, the pixels lie above one another.
// Their windows start STEP rows apart and overlap, so one strip of `x` serves a column of them all.
#include "conv2d/finish.glsl"

#define STRIP ((PIXELS - 1) * STEP + TALL)

Sum sums[PIXELS][QUADS][4];
Pixel taps[STRIP];
Sum strip[STRIP][4];

void load_strip(index_t quad) {
    EACH(i, STRIP) {
        x_t q[4] = {x_t(0), x_t(0), x_t(0), x_t(0)};
        if (in_x(taps[i])) q = load_quad(taps[i], quad);
        EACH(k, 4) strip[i][k] = widened(q[k]);
    }
}

// Output k takes lane `lane + k * spread` of the strip. The top row's weights begin at `start`.
void add_strip(index_t start, int lane, int spread) {
    EACH(down, TALL) EACH(q, QUADS) {
        weight_t w[4] = load4_weight(start + down * p.window_columns.value * p.group_channels * p.pitch + 4 * q);
        EACH(i, PIXELS) EACH(k, 4) sums[i][q][k] += strip[i * STEP + down][lane + k * spread] * widened(w[k]);
    }
}

// The first channel of `x` that an output reads. Padding outputs follow the last true one.
index_t first_channel(index_t channel_out) {
    index_t rest;
    return divmod(min(channel_out, p.outputs - 1), p.group_outputs, rest) * p.group_channels;
}

// Adds every channel under the taps, whose weights for output `first` begin at `start`.
void add_taps(index_t first, index_t start) {
#if ONE_GROUP
    index_t low = first_channel(first);
    for (index_t quad = low >> 2; 4 * quad < low + p.group_channels; ++quad) {
        load_strip(quad);
        EACH(lane, LANES) {
            // A zero weight would not do for padding and other groups: they may hold NaN.
            index_t channel = 4 * quad + lane - low;
            if (channel >= 0 && channel < p.group_channels) add_strip(start + channel * p.pitch, lane, 0);
        }
    }
#elif DEPTHWISE
    load_strip(first >> 2);
    add_strip(start, 0, 1);
#else
    for (index_t channel = 0; channel < p.group_channels; ++channel) {
        EACH(k, 4) {
            index_t source = first_channel(first + k) + channel;
            EACH(i, STRIP) {
                strip[i][k] = Sum(0);
                if (in_x(taps[i])) strip[i][k] = widened(load_channel(taps[i], source));
            }
        }
        add_strip(start + channel * p.pitch, 0, 1);
    }
#endif
}

// Finds a thread's pixel i. If `y` has no such pixel, it gives another and returns false.
bool find_pixel(index_t slot, int i, out Pixel at) {
#if TALL > 1
    at.image = divmod(divmod(slot, p.columns, at.column), p.bands, at.row);
    index_t row = at.row * PIXELS + i;
    at.row = min(row, p.rows.value - 1);
    return row == at.row;
#else
    index_t number = slot + i * p.slots.value;
    at = pixel_of(min(number, p.pixels - 1));
    return number < p.pixels;
#endif
}

void run(index_t group) {
    // Neighbouring threads take neighbouring pixels, and so the same weights.
    index_t slot, first = 4 * QUADS * divmod(group * THREADS + THREAD, p.slots, slot);
    if (first >= p.outputs) return;
    Pixel pixels[PIXELS];
    bool is_real[PIXELS];
    EACH(i, PIXELS) {
        is_real[i] = find_pixel(slot, i, pixels[i]);
        EACH(q, QUADS) EACH(k, 4) sums[i][q][k] = Sum(0);
    }

    for (index_t tap = 0; tap < p.taps; ++tap) {
        index_t right, down = divmod(tap, p.window_columns, right);
        EACH(i, STRIP) {
            taps[i] = TALL > 1 ? tap_of(pixels[0], i, right) : tap_of(pixels[i % PIXELS], down, right);
        }
        add_taps(first, tap * p.group_channels * p.pitch + first);
    }

    EACH(q, QUADS) {
        EACH(i, PIXELS) finish(pixels[i], (first >> 2) + q, sums[i][q]);
        EACH(i, PIXELS) if (is_real[i]) store_quad(pixels[i], (first >> 2) + q, sums[i][q]);
    }
}
