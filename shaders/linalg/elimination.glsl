// Generic over float, double, vec2 and dvec2: choosing a pivot and dividing by it.
#include "core/each.glsl"
#include "linalg/equilibrate.glsl" T

// Pivots are vectors, because NVIDIA's driver keeps a struct of doubles in memory. A real pivot of
// an equilibrated matrix is (value, reciprocal), for repeated divisions.
#if BITS == 64
#define RealPivot dvec2
#define ComplexPivot dvec4
#else
#define RealPivot vec2
#define ComplexPivot vec4
#endif

RealPivot make_real_pivot(R x) { return RealPivot(x, R(1) / x); }

// One Newton step makes the result exact whenever the quotient is representable. Without it, equal
// rows would not cancel to zero, and an obviously singular matrix would look nonsingular.
R divide_by_real(R x, RealPivot pivot) {
    precise R estimate = x * pivot.y;
    precise R refined = fma(fma(-estimate, pivot.x, x), pivot.y, estimate);
    return is_nan(refined) ? estimate : refined;
}

// A subnormal pivot counts as zero, as it would on a device that flushes it.
bool is_zero_pivot(T x) { return magnitude_bits(x) >> fraction_bits_in_high_word(R(0)) == 0; }

// Replaces a zero pivot by 1. The rest of its column is zero too, and stays zero.
T nonzero_pivot(T pivot) { return is_zero_pivot(pivot) ? as_scalar(R(1), pivot) : pivot; }

#if IS_COMPLEX
T divide_by_real(T z, RealPivot pivot) {
    return T(divide_by_real(z.x, pivot), divide_by_real(z.y, pivot));
}

// Divides by z as (x * scale) * conj(w) / |w|^2, where w = z * scale is near 1. The components are
// conj(w), the scale, and 1 / |w|^2.
#define Pivot ComplexPivot

R unfused_square(T w) {
    precise R square = w.x * w.x + w.y * w.y;
    return square;
}

Pivot make_pivot(T z) {
    R scale = TWO_TO(-min(normalizing_shift(exponent_of(nonzero_pivot(z)), z), EXPONENT_BIAS - 1));
    precise T near_one = nonzero_pivot(z) * scale;
    return Pivot(conjugate(near_one), scale, R(1) / unfused_square(near_one));
}

// Unfused products keep the quotient of equal numbers real.
T divide_by_pivot(T z, Pivot pivot) {
    precise T a = z * pivot.z, b = pivot.xy;
    precise T numerator = T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
    return divide_by_real(numerator, RealPivot(unfused_square(b), pivot.w));
}
#else
#define Pivot RealPivot
Pivot make_pivot(T x) { return make_real_pivot(nonzero_pivot(x)); }
T divide_by_pivot(T x, Pivot pivot) { return divide_by_real(x, pivot); }
#endif

// A key for the pivot search among `threads` threads, a power of two: the largest key wins. The
// thread's index replaces the lowest bits of the magnitude, which do not matter for stability.
// `abs_bits` comes from `magnitude_bits`, or is -1 if the thread has no candidate.
int pivot_key(int abs_bits, int thread_id, int threads) {
    return (abs_bits & -threads) | (threads - 1 - thread_id);
}
int thread_of_key(int key, int threads) { return ~key & (threads - 1); }
