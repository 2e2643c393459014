// Generic over float and double.
#include "math/bits.glsl" T

T op_divide(T a, T b) { return a / b; }
T op_negative(T a) { return negated(a); }
T op_abs(T a) { return magnitude(a); }

// GLSL's max and min lose a NaN.
T op_maximum(T a, T b) { return is_nan(a) || a > b ? a : b; }
T op_minimum(T a, T b) { return is_nan(a) || a < b ? a : b; }
