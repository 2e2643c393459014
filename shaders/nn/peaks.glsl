// Powers relative to a peak, in the type `real`.
#include "math/exp.glsl" real

#define HIDDEN real(uintBitsToFloat(0xff800000u))

// exp(x - peak). Were the difference contracted with the product behind x, it could be positive.
real power_below(real x, real peak) {
    precise real difference = x - peak;
#if QUICK_EXP
    return exp(difference);
#else
    return op_exp(difference);
#endif
}
