// Generic over complex types: x log(y), which is 0 where x is.
#include "elementwise/complex.glsl" T
#include "math/complex/log.glsl" T

T op_xlogy(T x, T y) { return x == T(0) && !op_isnan(y) ? T(0) : op_multiply(x, op_log(y)); }
