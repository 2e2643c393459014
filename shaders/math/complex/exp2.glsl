// Generic over complex types: powers of two.
#include "math/complex/exp.glsl" T

// Twofold arithmetic loses an infinity and the sign of a zero.
Twofold times_ln2(R x) { return is_finite(x) && !is_zero(x) ? times(MATH.ln2, x) : twofold(x); }

T op_exp2(T z) { return exp_of(times_ln2(z.x), times_ln2(z.y), false); }
