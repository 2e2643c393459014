"""Sparse products: their values, their bits, their capture and their safety."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.scipy.sparse_support import (
    FORMATS,
    assert_same,
    check,
    host_matrix,
    matrices,
    on_device,
    small_integers,
)
from vkarray._kernels.sparse import products as kernels
from vkarray._scipy.sparse import products
from vkarray.scipy import sparse
from vkarray.testing import tensors

long = pytest.mark.long


def with_row_lengths(lengths, dtype, width=50):
    rng, indptr = np.random.default_rng(1), np.cumsum([0, *lengths])
    arrays = small_integers(rng, indptr[-1], dtype), rng.integers(0, width, indptr[-1]), indptr
    return scipy.sparse.csr_array(arrays, shape=(len(lengths), width))


UNEVEN = [0, *range(120), 20_000, *[0] * 3000, 895, 896, 897, *[1] * 1000, 5000, 0]


@pytest.mark.parametrize(
    ("dtype", "columns"),
    [
        *[("float32", columns) for columns in [(), (1,), (3,), (11,)]],
        *[(dtype, ()) for dtype in ("float64", "complex64", "int8", "bool")],
        *[
            pytest.param(dtype, columns, marks=long)
            for dtype in ("complex128", "int64", "uint16", "bool")
            for columns in [(), (2,), (9,)]
        ],
    ],
)
def test_rows_of_any_length(dtype, columns):
    x = small_integers(np.random.default_rng(2), (50, *columns), dtype)
    check(lambda a, x: a @ x, with_row_lengths(UNEVEN, dtype), x)


@given(st.lists(st.sampled_from([0, 1, 6, 13, 14, 49, 98, 894, 895, 896, 1791]), min_size=1))
def test_rows_that_end_near_the_edge_of_a_tile(lengths):
    check(lambda a, x: a @ x, with_row_lengths(lengths, "float32"), np.arange(50, dtype="float32"))


@given(matrices(), st.data(), st.sampled_from([(), (3,), (0,)]))
def test_dense_operands_on_either_side(a, data, others):
    elements = st.integers(-3, 3)
    x = data.draw(tensors("float32", (a.shape[1], *others), elements=elements))
    y = data.draw(tensors("float32", (*others, a.shape[0]), elements=elements))
    ours, a = on_device(a), a.toarray()  # SciPy drops the axis of a COO array with one row
    assert_same(ours.dot(x), a @ np.asarray(x))
    assert_same(y @ ours, np.asarray(y) @ a)
    assert_same(np.asarray(y) @ ours, np.asarray(y) @ a)


@pytest.mark.parametrize(
    "dtypes", [("int8", "float16"), ("float32", "float64"), ("float32", "complex64")]
)
def test_promotion(dtypes):
    check(lambda a, x: a @ x, host_matrix("csr_array", (4, 7), dtypes[0]), np.ones(7, dtypes[1]))


def test_a_value_that_is_not_finite_stays_in_its_rows():
    a, x = with_row_lengths([3, 0, 2000, 5, 1, 1, 40], "float32"), np.ones(50, "float32")
    a.data[100], x[a.indices[0]] = np.nan, np.inf
    check(lambda a, x: a @ x, a, x)


@given(matrices((4, 7)), matrices((7, 5)))
def test_two_sparse_operands(a, b):
    check(lambda a, b: a @ b, a, b)
    assert_same((a @ on_device(b)).toarray(), (a @ b).toarray())


def test_a_large_sparse_product_is_made_in_parts(monkeypatch):
    monkeypatch.setattr(products, "_MAX_TERMS", 10)
    check(lambda a: a @ a.T, host_matrix("csr_array", (7, 4)))


def test_sparse_vectors():
    a, v = host_matrix("csr_array", (4, 4)), scipy.sparse.coo_array(np.float32([0, 2, 0, 3]))
    dense = a.toarray()
    for function in (lambda a, v: a @ v, lambda a, v: v @ a, lambda a, v: v @ v):
        got = function(on_device(a), on_device(v))
        assert_same(got.toarray() if got.ndim else got, function(dense, v.toarray()))
    check(lambda v, x: v @ x, v, dense)
    check(lambda v, x: x @ v, v, dense)


def test_the_star_of_a_matrix_is_a_product():
    a, x = host_matrix("csr_matrix", (4, 4)), np.arange(4, dtype="float32")
    for function in (lambda a, x: a * x, lambda a, x: x * a, lambda a, x: a**3 * a):
        check(function, a, x)
    assert_same((on_device(a) ** 0).toarray(), np.eye(4, dtype="float32"))


def test_wrong_operands():
    a = sparse.csr_array((2, 3), dtype="float32")
    for x in (vk.ones(2), vk.ones((3, 3, 3)), a, 2.0):
        with pytest.raises(ValueError, match="matmul"):
            a @ x
    with pytest.raises(TypeError):
        a @ object()


@pytest.mark.parametrize("format", FORMATS)
def test_the_same_bits_at_each_run(format):
    a, rng = with_row_lengths(UNEVEN, "float32").asformat(format), np.random.default_rng(0)
    a.data, x = rng.random(a.nnz, "float32"), rng.random(50, "float32")
    results = [np.asarray(on_device(a) @ x) for _ in range(3)]
    assert len({result.tobytes() for result in results}) == 1
    np.testing.assert_allclose(results[0], a.astype("float64") @ x, rtol=2e-6)


@pytest.mark.parametrize("name", ["csr_array", "csc_array", "coo_array"])
@pytest.mark.parametrize("captured", [False, True])
def test_products_follow_writes_to_the_arrays(name, captured):
    host, x, calls = host_matrix(name, (7, 7)), np.arange(7, dtype="float32"), []
    a, wrap = on_device(host), vk.capture if captured else lambda function: function
    product = wrap(lambda x: calls.append(1) or a @ x + a.T @ x)
    indices = "col" if name == "coo_array" else "indices"

    def double(matrix):
        matrix.data *= 2

    def reverse(matrix):
        getattr(matrix, indices)[...] = 6 - getattr(matrix, indices)

    double_ours = wrap(lambda: double(a))
    for change in (None, double, double, double, reverse, double):
        if change:
            change(host)
            double_ours() if change is double else change(a)
        for _ in range(3):
            calls.clear()
            assert_same(product(vk.asarray(x)), host @ x + host.T @ x)
        assert len(calls) == (not captured)


def test_a_replay_that_writes_the_values_is_noticed():
    a, x = on_device(host_matrix("csc_array", (4, 4))), vk.ones(4, "float32")
    by_closure = vk.capture(lambda: a.data.__iadd__(1))
    by_argument = vk.capture(lambda data: data.__iadd__(1))
    for write in [by_closure] * 3 + [lambda: by_argument(a.data)] * 3:
        write()
        assert_same(a @ x, a.to_scipy() @ np.asarray(x))


def test_a_replay_whose_argument_is_the_values():
    a, x = on_device(host_matrix("csc_array", (4, 4))), vk.ones(4, "float32")
    before = (a @ x).to_numpy()

    @vk.capture
    def step(data):
        data *= 2
        return a @ x

    assert_same(step(a.data.copy()), before)
    assert_same(step(a.data), 2 * before)


@pytest.mark.parametrize("name", ["csr_array", "csc_array"])
def test_a_replay_notices_that_the_matrix_has_new_arrays(name):
    a, x, calls = on_device(host_matrix(name, (4, 4))), vk.ones(4, "float32"), []
    product = vk.capture(lambda x: calls.append(1) or a @ x)
    for change in (a.copy, lambda: a.setdiag(9), lambda: setattr(a, "data", a.data * 2)):
        change()
        for _ in range(3):
            calls.clear()
            assert_same(product(x), a.to_scipy() @ np.asarray(x))
        assert not calls


def test_a_function_that_swaps_the_arrays_of_matrices_is_not_replayed():
    a, b = (sparse.diags_array(np.float32([value])) for value in (2, 3))

    @vk.capture
    def step(x):
        a.data, b.data = b.data, a.data
        return a @ x

    with pytest.warns(RuntimeWarning, match="renames outer tensors"):
        assert [step(vk.ones(1, "float32")).item() for _ in range(4)] == [3, 2, 3, 2]


def test_products_follow_values_that_were_resized():
    a, x = on_device(host_matrix("csc_array", (4, 4))), vk.ones(4, "float32")
    before, count = (a @ x).to_numpy(), a.nnz
    a.data.resize(count + 1)
    a.data.resize(count)
    a *= 2
    assert_same(a @ x, 2 * before)


def test_a_write_during_the_first_product_is_seen_by_the_next(monkeypatch):
    a, x = on_device(host_matrix("csc_array", (4, 4))), vk.ones(4, "float32")
    before, entries = a.to_scipy() @ np.asarray(x), products.Entries

    def write_as_another_thread_might(*arrays):
        a.data *= 2
        return entries(*arrays)

    with monkeypatch.context() as patch:
        patch.setattr(products, "Entries", write_as_another_thread_might)
        assert_same(a @ x, before)
    assert_same(a @ x, 2 * before)


def test_a_first_csr_product_is_recorded_once():
    a, calls = on_device(host_matrix("csr_array", (4, 4))), []
    product = vk.capture(lambda x: calls.append(1) or a @ x)
    for x in np.eye(4, dtype="float32"):
        assert_same(product(vk.asarray(x)), a.to_scipy() @ x)
    assert len(calls) == 1


def test_a_captured_product_reports_an_index_that_was_spoilt():
    a, x = sparse.eye_array(4, dtype="float32"), vk.ones(4, "float32")
    product = vk.capture(lambda x: a @ x)
    product(x)
    a.indices[2] = 1 << 30
    for _ in range(2):
        with pytest.raises(ValueError, match="1073741824"):
            product(x).to_numpy()


@pytest.mark.parametrize("columns", [(), (3,)])
def test_the_kernels_read_only_their_operands_whatever_the_indices(columns):
    rng = np.random.default_rng(0)

    def between_nans(*shape):
        padded = vk.full((shape[0] + 128, *shape[1:]), np.nan, "float32", storage="buffer")
        padded[64:-64] = 1
        return padded[64:-64]

    data, x = between_nans(4000), between_nans(40, *columns)
    for bound in (60, 5000, 1 << 31):
        indices, indptr = (vk.asarray(rng.integers(-bound, bound, n, "int32")) for n in (4000, 900))
        tile = kernels.tile_length(data.dtype, x.dtype, (*columns, 1)[0])
        valid = vk.asarray(np.linspace(0, 4000, 900).astype("int32"))
        # A malformed indptr leaves some rows unwritten, so that result may hold anything.
        unspecified, result = (
            kernels.csr_product(data, p, kernels.merge_path(p, entries=4000, tile=tile), indices, x)
            for p in (indptr, valid)
        )
        assert unspecified.to_numpy().shape == result.shape
        assert (vk.diff(valid) == result.T).all()
