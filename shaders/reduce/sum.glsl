// Generic over numbers: the sum or, if AVERAGED, the mean.
#include "reduce/shuffle.glsl"

#define State value_t

State identity() { return T(0); }
State map(T value, T first, number_t number) { return value; }
State combine(State a, State b) { return a + b; }

T finish(State total) {
#if AVERAGED
    return total / p.divisor;
#else
    return total;
#endif
}
