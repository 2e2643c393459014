// Generic over vec2 and dvec2: forward transforms of up to WIDEST numbers, in registers.
// `radix` must be a constant at each call, so that the loops unroll and the tables fold away.
#include "fft/circles.glsl" T
#include "fft/roots.glsl" T

// z exp(-2 pi i k / 32), for 0 <= k < 16.
T turned(T z, const int k) {
    if (k >= 8) z = T(z.y, -z.x);
    if (k % 8 == 0) return z;
    if (k % 8 == 4) return T(z.x + z.y, z.y - z.x) * MATH.sqrt_half;
    return product(z, conjugate(EVEN_ROOTS[k % 8]));
}

// For a power of two.
void even_butterfly(inout T v[WIDEST], const int radix) {
    const int bits = findMSB(radix);
    [[unroll]] for (int level = bits - 1; level >= 0; --level) {
        [[unroll]] for (int pair = 0; pair < radix / 2; ++pair) {
            int gap = 1 << level, offset = pair & gap - 1, i = 2 * pair - offset;
            T a = v[i], b = v[i + gap];
            v[i] = a + b;
            v[i + gap] = turned(a - b, offset << 4 - level);
        }
    }
    T scrambled[WIDEST] = v;
    [[unroll]] for (int k = 1; k < radix; ++k) v[k] = scrambled[bitfieldReverse(uint(k)) >> 32 - bits];
}

// For an odd prime. Opposite positions share a cosine, as do opposite frequencies.
void odd_butterfly(inout T v[WIDEST], const int radix) {
    T first = v[0], sums[WIDEST], differences[WIDEST], roots[WIDEST];
    [[unroll]] for (int i = 1; i <= radix / 2; ++i) {
        roots[i] = ODD_ROOTS[first_root(radix) + i - 1];
        roots[radix - i] = conjugate(roots[i]);
        sums[i] = v[i] + v[radix - i];
        differences[i] = v[i] - v[radix - i];
        v[0] += sums[i];
    }
    [[unroll]] for (int k = 1; k <= radix / 2; ++k) {
        T even = first, odd = T(0);
        [[unroll]] for (int i = 1; i <= radix / 2; ++i) {
            even += roots[i * k % radix].x * sums[i];
            odd += roots[i * k % radix].y * differences[i];
        }
        v[k] = even + T(odd.y, -odd.x);
        v[radix - k] = even - T(odd.y, -odd.x);
    }
}

#define BUTTERFLY(v, radix) if (radix % 2 == 0) even_butterfly(v, radix); else odd_butterfly(v, radix)

// Multiplies v[i] by the root numbered start + i * step. A few roots and their products serve all.
void twiddle(inout T v[WIDEST], const int radix, const bool from_zero, index_t start, index_t step,
             index_t order, R unit) {
    T low[4], high;
    [[unroll]] for (int i = 0; i < radix; ++i) {
        if (from_zero && i == 0) continue;
        if (i < 4) low[i] = root(start + i * step, order, unit);
        else if (i % 4 == 0) high = root(i * step, order, unit);
        T w = i < 4 ? low[i % 4] : from_zero && i % 4 == 0 ? high : product(low[i % 4], high);
        v[i] = product(v[i], w);
    }
}
