// Generic over complex types: x log(y) and x log(1 + y), defined as 0 for x = 0 unless y is NaN.
// T is a vec2 or dvec2 of (real, imaginary), and R is the type of one part.
#include "elementwise/complex.glsl" T
#include "math/complex/log.glsl" T

T op_xlogy(T x, T y) { return x == T(0) && !op_isnan(y) ? T(0) : op_multiply(x, op_log(y)); }
T op_xlog1py(T x, T y) { return x == T(0) && !op_isnan(y) ? T(0) : op_multiply(x, op_log1p(y)); }
