// A cascade of SECTIONS recursive filters of order ORDER, in transposed direct form II. For each
// section, `coefficients` has b and then a, of ORDER + 1 numbers each, and a[0] is 1.
//
// x and y have the shape (outer, p.size, inner). A thread filters one chunk of p.chunk_size samples
// of one signal. There are p.chunks chunks to a signal, from chunk p.step on. The samples pass
// through a tile in shared memory, TILE of each chunk at a time, so that accesses are coalesced.
//
// A thread starts from its state in `starts`. With p.is_trial, it stores only how far its last
// state is from the next chunk's start, in `ends`. Otherwise it stores y, and a signal's last
// thread stores its last state in `ends`.
#include "signal/times.glsl" y_t

#define STATES (SECTIONS * ORDER)

shared y_t tile[THREADS][TILE + 1];  // the odd pitch avoids bank conflicts
shared index_t x_offsets[THREADS], y_offsets[THREADS];
shared int sizes[THREADS];

y_t b[SECTIONS][ORDER + 1], a[SECTIONS][ORDER + 1], z[STATES];

y_t filter_sample(y_t x) {
    [[unroll]] for (int s = 0; s < SECTIONS; ++s) {
        y_t y = z[s * ORDER] + times(b[s][0], x);
        [[unroll]] for (int k = 1; k <= ORDER; ++k) {
            y_t later = k < ORDER ? z[s * ORDER + k % ORDER] : y_t(0);
            z[s * ORDER + k - 1] = later + times(b[s][k], x) - times(a[s][k], y);
        }
        x = y;
    }
    return x;
}

// The (chunk, sample) of the tile that this thread moves at its turn i. Consecutive threads go
// across the chunks if those are adjacent in memory, and otherwise along one.
ivec2 cell_of(int i) {
    uint cell = i * THREADS + THREAD;
    return ACROSS != 0 ? ivec2(THREAD, i) : ivec2(cell / TILE, cell % TILE);
}

void fetch(out x_t samples[TILE], int first) {
    [[unroll]] for (int i = 0; i < TILE; ++i) {
        ivec2 at = cell_of(i);
        samples[i] = load_x(x_offsets[at.x] + min(first + at.y, sizes[at.x] - 1) * p.x_strides[1]);
    }
}

void run(index_t group) {
    // Spare threads repeat the last chunk, and store nothing.
    index_t first_id = group * THREADS, id = min(first_id + THREAD, p.all_chunks - 1), inner, chunk;
    int used_threads = int(min(p.all_chunks - first_id, index_t(THREADS)));
    index_t outer = divmod(divmod(id, p.inner, inner), p.chunks, chunk);
    index_t signal = outer * p.inner.value + inner, start = (p.step + chunk) * p.chunk_size;
    index_t own_state = (signal * p.chunks.value + chunk) * STATES;
    int size = int(min(p.size - start, p.chunk_size));
    x_offsets[THREAD] = outer * p.x_strides[0] + start * p.x_strides[1] + inner * p.x_strides[2];
    y_offsets[THREAD] = (outer * p.size + start) * p.inner.value + inner;
    sizes[THREAD] = size;
    barrier();

    [[unroll]] for (int s = 0; s < SECTIONS; ++s) {
        [[unroll]] for (int k = 0; k <= ORDER; ++k) {
            b[s][k] = load_coefficients(2 * s * (ORDER + 1) + k);
            a[s][k] = load_coefficients((2 * s + 1) * (ORDER + 1) + k);
        }
    }
    [[unroll]] for (int i = 0; i < STATES; ++i) z[i] = load_starts(own_state + i);

    // The next tile's loads are in flight while this one is filtered.
    x_t samples[TILE];
    [[dont_unroll]] for (int first = -TILE; first < p.chunk_size; first += TILE) {
        if (first >= 0) {
            [[unroll]] for (int i = 0; i < TILE; ++i) {
                tile[cell_of(i).x][cell_of(i).y] = y_t(samples[i]);
            }
        }
        if (first + TILE < p.chunk_size) fetch(samples, first + TILE);
        if (first < 0) continue;
        barrier();
        for (int i = 0, count = min(size - first, TILE); i < count; ++i) {
            tile[THREAD][i] = filter_sample(tile[THREAD][i]);
        }
        barrier();
        if (p.is_trial != 0) continue;
        // A thread stores the cells that it fills next, so no barrier is needed between the two.
        [[unroll]] for (int i = 0; i < TILE; ++i) {
            ivec2 at = cell_of(i);
            if (at.x < used_threads && first + at.y < sizes[at.x]) {
                store_y(y_offsets[at.x] + (first + at.y) * p.inner.value, tile[at.x][at.y]);
            }
        }
    }

    if (THREAD >= used_threads) return;
    bool is_last = chunk == p.chunks.value - 1;
    [[unroll]] for (int i = 0; i < STATES; ++i) {
        if (p.is_trial != 0) {
            y_t next = is_last ? z[i] : load_starts(own_state + STATES + i);
            store_ends(own_state + i, z[i] - next);
        } else if (is_last) {
            store_ends(signal * STATES + i, z[i]);
        }
    }
}
