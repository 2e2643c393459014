// Generic over complex types: the hyperbolic functions, turned by a right angle.
// For an odd function, that comes to swapping the parts.
#include "math/complex/hyperbolic.glsl" T

T op_sin(T z) { return op_sinh(z.yx).yx; }
T op_cos(T z) { return op_cosh(T(negated(z.y), z.x)); }
T op_tan(T z) { return op_tanh(z.yx).yx; }
