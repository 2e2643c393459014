// What both kernels share: the arithmetic of a sum of products, and where a workgroup's terms lie.
// The inner axis is cut into parts of p.part terms, and each part's sums are stored separately.

const int CONJUGATE_A = 1, CONJUGATE_B = 2, ADD = 4, SUBTRACT = 8;
bool wants(int options) { return (int(p.options) & options) != 0; }

#if IS_LOGICAL
#define Sum uint
Sum add(Sum x, Sum y) { return x | y; }
#else
#define Sum a_t
Sum add(Sum x, Sum y) { return x + y; }
#endif

#if IS_COMPLEX_SUM
Sum multiply(Sum x, Sum y) {
    if (wants(CONJUGATE_A)) x.y = -x.y;
    if (wants(CONJUGATE_B)) y.y = -y.y;
    return Sum(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x);
}
#else
Sum multiply(Sum x, Sum y) { return x * y; }
#endif

// `below` is the row less the column, where only the lower triangle is wanted.
struct Place { index_t a, b, result, below; };

// Where the vectors or matrices with row-major number n start, in the given part.
Place place_of(index_t n, index_t part) {
    Place at = Place(part * p.part * p.a_step, part * p.part * p.b_step, part * p.results, 0);
    [[unroll]] for (int axis = RANK - 1; axis >= 0; --axis) {
        index_t i = n;
        if (axis > 0) n = divmod(n, p.sizes[axis], i);
        at.a += i * p.a_strides[axis];
        at.b += i * p.b_strides[axis];
        at.result += i * p.result_strides[axis];
#if LOWER
        at.below += i * p.below[axis];
#endif
    }
    return at;
}

void finish(index_t at, Sum sum) {
    if (wants(ADD | SUBTRACT)) sum = add(Sum(load_result(at)), wants(ADD) ? sum : -sum);
    store_result(at, result_t(sum));
}

int terms_in(index_t part) { return int(min(p.part, p.inner - part * p.part)); }
