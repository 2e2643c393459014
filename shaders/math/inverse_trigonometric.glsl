// Generic over float and double: arcsine, arccosine and arctangent.
#include "math/coefficients.glsl" T
#include "math/sqrt.glsl" T

// eighths pi / 4 + r + rest, for up to four eighths of a turn and a small rest.
T turned_angle(T eighths, T r, T rest) {
    Twofold leading = ordered_sum(eighths * MATH.short_quarter_pi.hi, r);
    return leading.hi + (fma(eighths, MATH.short_quarter_pi.lo, rest) + leading.lo);
}

// As r + rest: asin(|x|) up to 1/2, and acos(|x|) beyond, where the first is too steep.
T reduced_arcsine(T x, out bool steep, out T rest) {
    T size = magnitude(x);
    steep = size > T(0.5);
    T square = steep ? (T(1) - size) * T(0.5) : size * size;
    T r = size > T(1) ? not_a_number(x) : steep ? T(2) * moderate_root(square) : size;
    rest = r * square * asin_polynomial(square);
    return r;
}

T op_asin(T x) {
    bool steep;
    T rest, r = reduced_arcsine(x, steep, rest);
    return copy_sign(steep ? turned_angle(T(2), -r, -rest) : r + rest, x);
}

T op_acos(T x) {
    bool steep;
    T rest, r = reduced_arcsine(x, steep, rest);
    T direction = steep == sign_bit(x) ? T(-1) : T(1);
    return turned_angle(steep ? T(2) - T(2) * direction : T(2), direction * r, direction * rest);
}

T op_atan2(T y, T x) {
    if (is_nan(x) || is_nan(y)) return not_a_number(x);
    bool steep = abs(y) > abs(x);
    T rise = magnitude(steep ? x : y), run = magnitude(steep ? y : x);
    if (!is_finite(rise)) rise = run = T(1);
    if (run == T(0)) run = T(1);

    // Past a slope of 1/2, measure from the diagonal. The difference is exact, and scaling keeps
    // it and the sum in range.
    bool diagonal = rise + rise > run;
    T factor = run > T(1) ? T(0.25) : TWO_TO(SIGNIFICAND_BITS), a = rise * factor, b = run * factor;
    T r = wide_ratio(diagonal ? a - b : rise, diagonal ? a + b : run);
    T eighths = diagonal ? T(1) : T(0);
    if (steep) eighths = T(2) - eighths;
    if (sign_bit(x)) eighths = T(4) - eighths;
    if (steep != sign_bit(x)) r = -r;
    return copy_sign(turned_angle(eighths, r, r * (r * r) * atan_polynomial(r * r)), y);
}

T op_atan(T x) { return op_atan2(x, T(1)); }
