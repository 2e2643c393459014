// A team of p.lanes multiplies one matrix's signed pivots, and undoes its shifts. The power of two
// is kept apart, so only the determinant itself can overflow, and its logarithm cannot.
#include "linalg/balance.glsl" pivots_t
#include "linalg/lanes.glsl"
#include "math/log.glsl" real_t

#define T pivots_t

struct Product { T fraction; int exponent; };

Product normalized(T x, int exponent) {
    int shift = top_shift(exponent_of(x), x);
    return Product(shifted(x, -shift), exponent + shift);
}

Product joined(Product a, Product b) {
    return normalized(times(a.fraction, b.fraction), a.exponent + b.exponent);
}

real_t unit_of(real_t x) { return is_nan(x) ? x : copy_sign(real_t(1), x); }
#if COMPLEX
T unit_of(T z) { return z / modulus(z); }
#endif

void run(index_t group) {
    int lanes = int(p.lanes);
    index_t matrix = team_number(group, lanes), count = matrix < p.matrices ? p.size : 0;
    Product product = Product(as_scalar(real_t(1), T(0)), 0);
    for (index_t i = seat_in(lanes); i < count; i += lanes) {
        index_t at = matrix * 2 * p.size + i;
        int shift = load_shifts(at) + load_shifts(at + p.size);
        product = joined(product, normalized(load_pivots(matrix * p.size + i), shift));
    }
    for (int step = 1; step < lanes; step *= 2) {
        uint other = gl_SubgroupInvocationID ^ step;
        product = joined(product, Product(from_lane(product.fraction, other), from_lane(product.exponent, other)));
    }
    if (matrix >= p.matrices || seat_in(lanes) != 0) return;

    T x = product.fraction;
    bool singular = size_bits(x) == 0;
#ifdef logarithms_t
    real_t size = modulus(x), logarithm_of_size = op_log(size);
    if (is_positive_normal(size)) {
        int exponent;
        real_t m = split_normal(size, real_t(0.70710678), exponent);
        logarithm_of_size = op_log(m) + real_t(exponent + product.exponent) * op_log(real_t(2));
    }
    store_logarithms(matrix, logarithm_of_size);
    store_result(matrix, singular ? T(0) : unit_of(x));
#else
    store_result(matrix, singular ? T(0) : shifted(x, product.exponent));
#endif
}
