// Generic over integers: unbiased samples from `low` to `last`, by Lemire's method. The high half
// of a random word times the count of values is the sample, unless the low half marks it as one of
// the surplus. The width of the word depends on the range alone, so every dtype gives the same.
#include "random/philox.glsl"

// Whether `word` gives a sample. If so, `offset` is from 0 to `reach`.
bool bounded(uint word, uint reach, out uint offset) {
    uint count = reach + 1u, low;
    offset = word;
    if (count == 0u) return true;
    umulExtended(word, count, offset, low);
    return low >= count || low >= (0u - count) % count;
}

#if BITS == 64
bool bounded(uint word, uint next, U reach, out U offset) {
    if (reach >> 32 == 0ul) {
        uint narrow;
        bool accepted = bounded(word, uint(reach), narrow);
        offset = narrow;
        return accepted;
    }
    U count = reach + 1ul;
    offset = packUint2x32(uvec2(next, word));
    if (count == 0ul) return true;
    uvec2 halves = unpackUint2x32(count);
    U low = offset * count;
    U inner = U(word) * halves.x + (U(next) * halves.x >> 32);
    U outer = U(next) * halves.y + uint(inner);
    offset = U(word) * halves.y + (inner >> 32) + (outer >> 32);
    return low >= count || low >= (0ul - count) % count;
}
#endif

T[4] draw(index_t quad) {
#if BOUNDS_VARY
    T low[4] = load4_low(4 * quad), last[4] = load4_last(4 * quad);
#else
    T low[4] = T[4](p.low, p.low, p.low, p.low), last[4] = T[4](p.last, p.last, p.last, p.last);
#endif
    U reach[4];
    [[unroll]] for (int lane = 0; lane < 4; ++lane) reach[lane] = U(last[lane]) - U(low[lane]);

    T values[4] = low;
    bvec4 done = bvec4(false);
    // An attempt succeeds more often than not.
    for (uint n = 0u; !all(done); n += 2u) {
        uvec4 word = words(quad, n);
#if BITS == 64
        uvec4 next = uvec4(0);
        if ((reach[0] | reach[1] | reach[2] | reach[3]) >> 32 != 0ul) next = words(quad, n + 1u);
#endif
        [[unroll]] for (int lane = 0; lane < 4; ++lane) {
            U offset;
#if BITS == 64
            bool accepted = bounded(word[lane], next[lane], reach[lane], offset);
#else
            bool accepted = bounded(word[lane], reach[lane], offset);
#endif
            if (!done[lane]) values[lane] = T(U(low[lane]) + offset);
            done[lane] = done[lane] || accepted;
        }
    }
    return values;
}
