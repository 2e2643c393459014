// Dot products, each shared by p.lanes threads that lie p.spacing apart. Both are powers of two,
// chosen so that neighbouring threads read neighbouring memory. Without b, this sums a.
#include "matmul/terms.glsl"

shared Sum sums[THREADS];

void run(index_t group) {
    int lanes = int(p.lanes), spacing = int(p.spacing);
    int lane = (THREAD >> findLSB(spacing)) & (lanes - 1);
    int slot = spacing == 1 ? THREAD >> findLSB(lanes) : THREAD & (spacing - 1);
    index_t block, part = divmod(p.first + group, p.blocks, block);
    index_t n = block * (THREADS >> findLSB(lanes)) + slot;
    Place at = place_of(min(n, p.results - 1), part);

    Sum sum = Sum(0);
    bool wanted = n < p.results && at.below >= 0;
    int terms = wanted ? terms_in(part) : 0;
    for (int k = lane; k < terms; k += lanes) {
        Sum term = Sum(load_a(at.a + k * p.a_step));
#ifdef b_t
        term = multiply(term, Sum(load_b(at.b + k * p.b_step)));
#endif
        sum = add(sum, term);
    }

    // In each round the upper half of the lanes that are left hands its sums to the lower half.
    for (int left = lanes / 2; left > 0; left /= 2) {
        if (lane >= left && lane < 2 * left) sums[THREAD] = sum;
        barrier();
        if (lane < left) sum = add(sum, sums[THREAD + left * spacing]);
    }
    if (lane == 0 && wanted) finish(at.result, sum);
}
