// Generic over float, double, vec2 and dvec2: the arithmetic of eliminating by a pivot.
#include "core/each.glsl"
#include "linalg/balance.glsl" T

// A real pivot of a balanced matrix, made ready for many divisions.
struct RealPivot { R value; R reciprocal; };

RealPivot as_real_pivot(R x) { return RealPivot(x, R(1) / x); }

// A Newton step makes exact quotients exact. Without it, equal rows would not cancel to zero, and a
// plainly singular matrix would pass for regular.
R divided(R x, RealPivot pivot) {
    precise R rough = x * pivot.reciprocal;
    precise R mended = fma(fma(-rough, pivot.value, x), pivot.reciprocal, rough);
    return is_nan(mended) ? rough : mended;
}

// A subnormal pivot counts as zero, as it would on a device that flushes it.
bool vanishes(T x) { return size_bits(x) >> fraction_bits_in_high_word(R(0)) == 0; }

// A pivot that vanishes has only zeros to divide, and leaves them as they are.
T usable(T pivot) { return vanishes(pivot) ? as_scalar(R(1), pivot) : pivot; }

#if IS_COMPLEX
T divided(T z, RealPivot pivot) { return T(divided(z.x, pivot), divided(z.y, pivot)); }

struct Pivot {
    T turn;  // the scaled conjugate, which makes the divisor real
    R scale;
    RealPivot square;
};

Pivot as_pivot(T z) {
    R scale = TWO_TO(-min(top_shift(exponent_of(usable(z)), z), EXPONENT_BIAS - 1));
    precise T near_one = usable(z) * scale;
    precise R square = near_one.x * near_one.x + near_one.y * near_one.y;
    return Pivot(conjugate(near_one), scale, as_real_pivot(square));
}

// Unfused products keep the quotient of equal numbers real.
T quotient(T z, Pivot pivot) {
    precise T a = z * pivot.scale, b = pivot.turn;
    precise T turned = T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
    return divided(turned, pivot.square);
}
#else
#define Pivot RealPivot
Pivot as_pivot(T x) { return as_real_pivot(usable(x)); }
T quotient(T x, Pivot pivot) { return divided(x, pivot); }
#endif

// One of `seats` threads, a power of two, bids for the pivot: the greatest bid wins. The seat takes
// the place of the size's last bits, which are too small to matter for stability.
int bid(int size, int seat, int seats) { return (size & -seats) | (seats - 1 - seat); }
int bidder(int winning, int seats) { return ~winning & (seats - 1); }
