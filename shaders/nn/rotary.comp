// Turns one pair of `x` a thread. Its second element is `p.x_gap` past its first.
#include "indexing/walk.glsl"

void run(index_t group) {
    index_t number = group * THREADS + THREAD;
    if (number >= p.count) return;
    index_t at[RANK] = coordinates(number);
    index_t from = offset_at(at, p.x_strides), to = offset_at(at, p.y_strides);
    real_t a = load_x(from), b = load_x(from + p.x_gap);
    real_t c = real_t(load_cos(offset_at(at, p.cos_strides)));
    real_t s = real_t(load_sin(offset_at(at, p.sin_strides)));
    store_y(to, a * c - b * s);
    store_y(to + p.y_gap, a * s + b * c);
}
