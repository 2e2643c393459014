// Generic over float, double, vec2 and dvec2: arithmetic that reads the same for real and complex
// numbers. R is the real type of T. Sums, differences, T(0) and products with an R use GLSL's
// operators. A complex T(1) would be 1 + i, so use `as_scalar`. An argument named `like` only
// selects the overload.
#include "math/hypot.glsl" R
#include "math/scaling.glsl" R

#if IS_COMPLEX
T as_scalar(R x, T like) { return T(x, 0); }
R real_part(T z) { return z.x; }
R imaginary_part(T z) { return z.y; }
T conjugate(T z) { return T(z.x, -z.y); }
T times(T a, T b) { return T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
// c - a * b, grouped so that it takes only four multiply-adds.
T minus_product(T c, T a, T b) { return c - a.x * b - a.y * T(-b.y, b.x); }
R modulus(T z) { return op_hypot(z.x, z.y); }
R abs_squared(T z) { return z.x * z.x + z.y * z.y; }
// Within a factor of 1.5 of the modulus. It is cheap, cannot overflow, and may lose a NaN.
R max_abs_component(T z) { return max(abs(z.x), abs(z.y)); }
#else
T as_scalar(R x, T like) { return x; }
R real_part(T x) { return x; }
R imaginary_part(T x) { return R(0); }
T conjugate(T x) { return x; }
T times(T a, T b) { return a * b; }
T minus_product(T c, T a, T b) { return c - a * b; }
R modulus(T x) { return magnitude(x); }
R abs_squared(T x) { return x * x; }
R max_abs_component(T x) { return abs(x); }
#endif

// A power of two that scales b so that its reciprocal is a normal number. GPUs divide by
// multiplying by the reciprocal, so plain division by a huge number gives 0.
R divisor_scale(T b) {
    R abs_b = max_abs_component(b);
    return abs_b > TWO_TO(EXPONENT_BIAS - 8) ? TWO_TO(-16)
           : abs_b < TWO_TO(32 - EXPONENT_BIAS) ? TWO_TO(32) : R(1);
}

// a / b, for divisors of any magnitude.
T safe_divide(T a, T b) {
    R scale = divisor_scale(b);
    b *= scale;
#if IS_COMPLEX
    // Smith's method, which never squares the divisor. Halving keeps the sums finite.
    bool real_larger = abs(b.x) >= abs(b.y);
    R large = real_larger ? b.x : b.y, small = real_larger ? b.y : b.x, ratio = small / large;
    T rotation = real_larger ? T(1, -ratio) : T(ratio, -1);
    return times(a * scale, rotation * R(0.5)) / ((large + small * ratio) * R(0.5));
#else
    return a * scale / b;
#endif
}
