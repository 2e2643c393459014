// Generic over float and double: exponential samples, by inversion.
#include "random/fraction.glsl" T

T[4] draw(index_t quad) {
    Fraction u[4] = fractions(quad);
    T values[4];
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        values[lane] = fma(p.scale, minus_log(u[lane]), p.shift);
    }
    return values;
}
