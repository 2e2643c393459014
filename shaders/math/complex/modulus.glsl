// Generic over complex types: the size of a number, without overflow or cancellation.
#include "math/twofold.glsl" R

R larger_part(T z) { return max(magnitude(z.x), magnitude(z.y)); }
bool has_infinite_part(T z) { return is_infinite(z.x) || is_infinite(z.y); }
bool has_finite_parts(T z) { return is_finite(z.x) && is_finite(z.y); }
T scaled(T z, int n) { return T(scaled(z.x, n), scaled(z.y, n)); }

// For a finite z other than 0, the n that brings the larger part of z / 2^n nearest to 1.
int nearest_exponent(T z) {
    int n;
    split_exponent(larger_part(z), R(0.70710678), n);
    return n;
}

// |z|^2.
Twofold squared_modulus(T z) { return plus(exact_product(z.x, z.x), exact_product(z.y, z.y)); }

// |z|^2 - 1, accurate beside the unit circle too.
Twofold excess_over_unit(T z) {
    R larger = larger_part(z), smaller = min(abs(z.x), abs(z.y));
    return plus(plus(exact_product(larger, larger), R(-1)), exact_product(smaller, smaller));
}
