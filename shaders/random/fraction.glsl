// Generic over float and double: uniform samples in (0, 1), with enough bits to take a logarithm.
#include "core/convert.glsl" uint
#include "math/coefficients.glsl" T
#include "random/philox.glsl"

// The number (word + rest) / 2^32, where `rest` is between 0 and 1.
struct Fraction {
    uint word;
    T rest;
};

// `to_float32` rounds alike on every driver, which a cast does not.
#if BITS == 32
T from_word(uint word) { return to_float32(word); }
#else
T from_word(uint word) { return T(word); }
#endif

// A sample for each of the four elements from 4 * quad on. A float needs a second word only when
// the first is small, which gives the distribution's tail.
Fraction[4] fractions(index_t quad) {
    uvec4 high = random_words(quad, 0u);
    Fraction result[4];
    [[unroll]] for (int j = 0; j < 4; ++j) result[j] = Fraction(high[j], T(0.5));
    [[dont_flatten]] if (BITS == 64 || min(min(high.x, high.y), min(high.z, high.w)) < 1u << 16) {
        uvec4 low = random_words(quad, 1u);
        [[unroll]] for (int j = 0; j < 4; ++j) {
            result[j].rest = (from_word(low[j]) + T(0.5)) * TWO_TO(-32);
        }
    }
    return result;
}

// -log(u), a standard exponential sample. Near 1, u would round, so 1 - u is used there.
// It splits u into m * 2^n, and log(1 + f) is f + f^2 * log_polynomial(f).
T minus_log(Fraction u) {
    int n;
    T m = split_normal((from_word(u.word) + u.rest) * TWO_TO(-32), MATH.sqrt_half, n);
    T one_minus_m = n == 0 ? (from_word(~u.word) + (T(1) - u.rest)) * TWO_TO(-32) : T(1) - m;
    T minus_log_m = fma(-one_minus_m * one_minus_m, log_polynomial(-one_minus_m), one_minus_m);
    return fma(T(-n), MATH.ln2.hi, minus_log_m);
}
