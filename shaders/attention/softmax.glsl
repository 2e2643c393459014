// An online softmax keeps a row's peak score, and sums relative to it: of weights, and of values.
#include "core/each.glsl"
#include "nn/peaks.glsl"

// A peak starts here and not at -inf, so that a hidden key has the weight 0 and never NaN.
#if DOUBLE
#define NO_PEAK (-1.7976931348623157e308lf)
#else
#define NO_PEAK uintBitsToFloat(0xff7fffffu)
#endif

// A row that sees no key gives zeros.
real average(real sum, real total) { return total == real(0) ? real(0) : sum / total; }
