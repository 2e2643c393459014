// The determinant from an LU factorisation, or its sign and logarithm if `logarithms` is an
// operand. A group of p.group_size threads multiplies one matrix's signed pivots, and undoes the
// shifts of equilibration. The exponent is accumulated separately, so only the final determinant
// can overflow, and its logarithm cannot. COMPLEX is set for a complex dtype.
//
// `shifts` has the exponents that were divided out of a matrix's p.size rows, and then those of its
// columns.
#include "linalg/equilibrate.glsl" pivots_t
#include "linalg/equilibrate.glsl" result_t
#include "linalg/thread_group.glsl"
#include "math/log.glsl" real_t

#define T pivots_t

// The number fraction * 2^exponent.
struct Product { T fraction; int exponent; };

Product normalize_product(T x, int exponent) {
    int shift = normalizing_shift(exponent_of(x), x);
    return Product(times_pow2(x, -shift), exponent + shift);
}

Product multiply_products(Product a, Product b) {
    return normalize_product(times(a.fraction, b.fraction), a.exponent + b.exponent);
}

real_t sign_of(real_t x) { return is_nan(x) ? x : copy_sign(real_t(1), x); }
#if COMPLEX
T sign_of(T z) { return z / modulus(z); }
#endif

void run(index_t group) {
    int group_size = int(p.group_size);
    index_t matrix = thread_group_index(group, group_size);
    index_t count = matrix < p.matrices ? p.size : 0;
    Product product = Product(as_scalar(real_t(1), T(0)), 0);
    for (index_t i = lane_in_group(group_size); i < count; i += group_size) {
        index_t at = matrix * 2 * p.size + i;
        int shift = load_shifts(at) + load_shifts(at + p.size);
        product =
            multiply_products(product, normalize_product(load_pivots(matrix * p.size + i), shift));
    }
    for (int lane_bit = 1; lane_bit < group_size; lane_bit *= 2) {
        uint partner = gl_SubgroupInvocationID ^ lane_bit;
        product = multiply_products(
            product,
            Product(from_lane(product.fraction, partner), from_lane(product.exponent, partner)));
    }
    if (matrix >= p.matrices || lane_in_group(group_size) != 0) return;

    T x = product.fraction;
    bool singular = magnitude_bits(x) == 0;
#ifdef logarithms_t
    real_t abs_x = modulus(x), log_abs = op_log(abs_x);
    if (is_positive_normal(abs_x)) {
        int exponent;
        // A significand between sqrt(1/2) and sqrt(2) keeps a logarithm near 0 from cancelling.
        real_t significand = split_normal(abs_x, real_t(0.70710678), exponent);
        log_abs = op_log(significand) + real_t(exponent + product.exponent) * op_log(real_t(2));
    }
    store_logarithms(matrix, log_abs);
    store_result(matrix, singular ? T(0) : sign_of(x));
#else
    store_result(matrix, singular ? result_t(0) : times_pow2(result_t(x), product.exponent));
#endif
}
