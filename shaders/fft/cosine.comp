// The step before the Fourier transform that computes a cosine or sine transform of TYPE 1 to 4, if
// BEFORE, or else the step after it. The transform has p.n points, and SINE says which it is.
//
// x and the result are contiguous, with shapes (outer, p.x_length, p.inner) and
// (outer, p.result_length, p.inner). There is a thread for each of the p.count results.
// p.edge is sqrt(2) for an orthogonal transform, and otherwise 1.
#include "fft/twiddle.glsl" complex_t

index_t first;  // the position in x of this thread's signal

// The signal is cropped or padded with zeros to p.n points.
x_t element(index_t j) {
    if (j < 0 || j >= p.x_length || (BEFORE != 0 && j >= p.n)) return x_t(0);
    return load_x(first + j * p.inner.value);
}

complex_t twiddle(index_t k) { return root(k, p.turn, p.unit); }

// A sine transform of types 2 to 4 is the cosine transform with its order reversed on one side,
// and every other sign flipped on the other.
index_t reversed_if_sine(index_t k) { return SINE != 0 ? p.n - 1 - k : k; }

#if BEFORE
result_t compute(index_t k) {
#if TYPE == 1 && SINE
    return k <= p.n ? element(k - 1) : -element(2 * p.n + 1 - k);
#elif TYPE == 1
    return element(k < p.n ? k : 2 * (p.n - 1) - k) * (k == 0 || k == p.n - 1 ? p.edge : 1);
#elif TYPE == 3
    complex_t z = complex_t(element(reversed_if_sine(k)), element(reversed_if_sine(p.n - k)));
    return conjugate(k == 0 ? z * p.edge : product(z, twiddle(k)));
#else
    // Makhoul's order: the even samples, then the odd ones backward.
    bool is_odd = k >= p.n - k;
    x_t value = element(is_odd ? 2 * (p.n - k) - 1 : 2 * k);
#if TYPE == 2
    return is_odd && SINE != 0 ? -value : value;
#else
    return (is_odd && SINE == 0 ? -value : value) * twiddle(4 * k);
#endif
#endif
}
#else
result_t compute(index_t k) {
    index_t m = reversed_if_sine(k);
#if TYPE == 1 && SINE
    return -element(k + 1).y * p.scale;
#elif TYPE == 1
    return element(k).x * p.scale * (k == 0 || k == p.n - 1 ? 1 / p.edge : 1);
#elif TYPE == 2
    // Frequency f gives result f as its real part, and result n - f as minus its imaginary part.
    index_t f = min(m, p.n - m);
    complex_t z = product(element(f), twiddle(f));
    return (m == 0 ? z.x / p.edge : m == f ? z.x : -z.y) * (2 * p.scale);
#elif TYPE == 3
    bool is_odd = (k & 1) != 0;
    return element(is_odd ? p.n - 1 - (k >> 1) : k >> 1) * (is_odd && SINE != 0 ? -1 : 1) * p.scale;
#else
    return product(element(m), twiddle(2 * m + 1)).x * (2 * p.scale);
#endif
}
#endif

void run(index_t group) {
    index_t number = group * THREADS + THREAD, column, k;
    if (number >= p.count) return;
    index_t outer = divmod(divmod(number, p.inner, column), p.result_length, k);
    first = outer * p.x_length * p.inner.value + column;
    store_result(number, compute(k));
}
