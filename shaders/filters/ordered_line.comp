// A correlation along one axis that rounds exactly as SciPy's correlate1d does. An integer result
// is truncated, so the last bit decides whether a flat region of 100 becomes 100 or 99.
//
// x is (batch, p.shape[0], p.inner), and a thread computes one result. If the weights are symmetric
// or antisymmetric, the sum starts at the centre and adds pairs from the outside in. Otherwise it
// starts with the last tap, and adds the others in order.
#include "core/convert.glsl" work_t
#include "filters/boundary.glsl"

#define NOT_SYMMETRIC 1u
#define NOT_ANTISYMMETRIC 2u
#define NEITHER 3u
#define EPSILON work_t(2.220446049250313e-16)

shared uint asymmetry;

void find_asymmetry() {
    if (THREAD == 0) asymmetry = (p.taps & 1) == 0 ? NEITHER : 0u;
    barrier();
    for (index_t k = THREAD; k < p.taps / 2; k += THREADS) {
        work_t left = load_weights(k), right = load_weights(p.taps - 1 - k);
        if (!(abs(left - right) <= EPSILON)) atomicOr(asymmetry, NOT_SYMMETRIC);
        if (!(abs(left + right) <= EPSILON)) atomicOr(asymmetry, NOT_ANTISYMMETRIC);
    }
    barrier();
}

work_t element(index_t line, index_t i, bool checked) {
    if (!checked) return work_t(load_x(line + i * p.inner.value));
    index_t source = source_index(i, 0);
    work_t value = work_t(load_x(line + max(source, 0) * p.inner.value));
    return source < 0 ? p.cval : value;
}

// The result of the window that starts at position `first` of a line.
work_t correlation(index_t line, index_t first, bool checked) {
    index_t last = p.taps - 1, lone = asymmetry == NEITHER ? last : last / 2;
    work_t total = element(line, first + lone, checked) * load_weights(lone);
    if (asymmetry == NEITHER) {
        for (index_t k = 0; k < lone; ++k) {
            total += element(line, first + k, checked) * load_weights(k);
        }
        return total;
    }
    work_t mirror_sign = work_t(asymmetry == NOT_SYMMETRIC ? -1 : 1);
    for (index_t k = 0; k < lone; ++k) {
        // The product is exact, so it does not matter whether fma rounds it.
        work_t right = element(line, first + last - k, checked);
        total += fma(right, mirror_sign, element(line, first + k, checked)) * load_weights(k);
    }
    return total;
}

void run(index_t group) {
    find_asymmetry();
    index_t at = group * THREADS + THREAD, column, position;
    if (at >= p.count) return;
    divmod(divmod(at, p.inner, column), p.shape[0], position);
    index_t line = at - position * p.inner.value, first = position - p.before[0];
    bool is_inside = first >= 0 && first + p.taps <= p.shape[0].value;
    work_t total = is_inside ? correlation(line, first, false) : correlation(line, first, true);
    store_result(at, TO_RESULT(total));
}
