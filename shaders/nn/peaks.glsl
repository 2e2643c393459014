// What softmax needs of `real`: powers relative to a peak, and values from other lanes.
#include "math/exp.glsl" real
#include "reduce/shuffle.glsl"

#define EACH(i, count) [[unroll]] for (int i = 0; i < (count); ++i)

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

float across(float x, int step) { return subgroupShuffleXor(x, step); }
#if HAS_FLOAT64
double across(double x, int step) { return from_lane(x, gl_SubgroupInvocationID ^ step); }
#endif
