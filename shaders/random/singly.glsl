// Generic over float and double: `draw` from `sample_at`, which the including file defines.
// Parameter `a` is at `a_step` times the element's number, so one value may serve all.
#include "random/variates.glsl" T

T sample_at(index_t i);

T[4] draw(index_t quad) {
    T values[4] = T[4](T(0), T(0), T(0), T(0));
    [[dont_unroll]] for (int lane = 0; lane < 4 && 4 * quad + lane < p.size; ++lane) {
        element = 4 * quad + lane;
        spent = 0u;
        values[lane] = sample_at(element);
    }
    return values;
}
