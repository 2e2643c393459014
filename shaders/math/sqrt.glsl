// Generic over float and double: square roots by Newton's method. Vulkan promises only about 22
// bits for the built-in.
// A DoubleDouble (dd) is an unevaluated sum hi + lo of two T, with twice the precision.
#include "math/double_double.glsl" T

// Within 1 ULP, for an x >= 0 that is far from underflow and overflow.
T sqrt_unchecked(T x) {
    T inverse = inversesqrt(x), root = x * inverse;
    inverse *= T(0.5);
    [[unroll]] for (int step = 0; step < BITS / 32; ++step) {
        root = fma(fma(-root, root, x), inverse, root);
    }
    return x == T(0) ? x : root;
}

// The same in double-double, for x > 0.
DoubleDouble sqrt_unchecked(DoubleDouble x) {
    T root = sqrt_unchecked(x.hi);
    T residual = product_residual(x.hi, root, root) + x.lo;
    return fast_two_sum(root, residual * rcp_unchecked(root + root));
}

// Correctly rounded, if the shader is launched with `strict=True` for IEEE arithmetic.
T op_sqrt(T x) {
#if FUSED_FMA && BITS == 32
    // From this driver's estimate, one Newton step rounds every x from 2^-64 up correctly.
    if (high_word(x) - 0x1f800000u < 0x60000000u) {
        T inverse = inversesqrt(x), estimate = x * inverse;
        return fma(product_residual(x, estimate, estimate), inverse * T(0.5), estimate);
    }
#endif
    int exponent;
    T m = split_exponent(x, T(1), exponent);
    if ((exponent & 1) != 0) m += m;
    // The root is in [1, 2]. It moves to an adjacent float if m lies beyond the product of the two.
    T ulp = TWO_TO(1 - SIGNIFICAND_BITS);
    T root = sqrt_unchecked(m), residual = product_residual(m, root, root), margin = root * ulp;
    root += residual > margin ? ulp : residual <= -margin ? -ulp : T(0);
    if (high_word(x) < exponent_mask(x) && !is_zero(x)) return root * TWO_TO(exponent >> 1);
    return sign_bit(x) && !is_zero(x) ? not_a_number(x) : x;
}
