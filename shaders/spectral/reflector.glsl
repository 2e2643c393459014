// Householder reflectors H = I - tau v v^H, with LAPACK's signs. For a vector x, H^H x is a real
// `head` followed by zeros, and v is 1 followed by the rest of x times `scale`.
#include "spectral/numbers.glsl"

struct Reflector {
    scalar_t tau;
    scalar_t scale;
    real_t head;
};

// From the first element of a balanced x and the sum of the others' squared sizes.
Reflector reflector_of(scalar_t first, real_t tail) {
    real_t total = squared_size(first) + tail;
    // Squares this small may have underflowed. Dropping them costs far less than one rounding.
    bool negligible = total < POWER_OF_TWO(SIGNIFICAND == 24 ? -90 : -900);
    bool done = tail == real_t(0) && imaginary_part(first) == real_t(0) && is_finite(total);
    if (negligible || done) return Reflector(ZERO, ZERO, real_part(first));
    real_t head = -copy_sign(moderate_root(total), real_part(first));
    scalar_t gap = first - as_scalar(head, ZERO);
    return Reflector(-gap / head, over(ONE, gap), head);
}

// H^H y = y - v * this, given y's first element and the inner product of the rests of x and y.
scalar_t reflected_share(Reflector h, scalar_t first, scalar_t rests) {
    return inner(h.tau, first + inner(h.scale, rests));
}
