"""Sparse matrices against SciPy's: construction, arithmetic, reductions and indexing."""

import copy
import operator
import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.scipy.sparse_support import (
    CLASSES,
    FORMATS,
    assert_same,
    check,
    host_matrix,
    matrices,
    on_device,
)
from tests.support.helpers import run_script
from vkarray.scipy import sparse
from vkarray.testing import tensors

DENSE = np.arange(-9, 19, dtype="float32").reshape(4, 7) % 5 - 1
DTYPES = [
    "float32",
    *(pytest.param(x, marks=pytest.mark.long) for x in ("complex128", "int16", "bool")),
]


@given(st.sampled_from(CLASSES), tensors("float32", (3, 5), elements=st.integers(-1, 1)))
def test_from_dense(name, x):
    a = getattr(sparse, name)(x)
    assert_same(a, getattr(scipy.sparse, name)(np.asarray(x)))
    assert a.nnz == np.count_nonzero(np.asarray(x))
    assert_same(a.todense(), np.asarray(x))


@pytest.mark.parametrize("name", CLASSES)
def test_constructor_forms(name):
    data = np.float32([1, 2, 4])
    sources = [(2, 3), (data, ([1, 0, 1], [2, 0, 2])), DENSE.tolist(), DENSE[:0]]
    sources += [scipy.sparse.coo_array(DENSE).asformat(x) for x in ("bsr", "dia", "dok", "lil")]
    sources += [(data, [2, 0, 1], [0, 2, 2, 3]), (data, [2, 0, 1], [0, 2])] * (name[1] == "s")
    for source in sources:
        got, expected = (getattr(x, name)(source, dtype="float32") for x in (sparse, scipy.sparse))
        assert_same(got, expected)
        assert got.nnz == expected.nnz


@pytest.mark.parametrize(
    ("source", "match"),
    [
        (([1, 2], [0, 3], [0, 1, 2]), "less than 3, but one is 3"),
        (([1, 2], [0, -1], [0, 1, 2]), "one is -1"),
        (([1, 2], [0, 1], [1, 1, 2]), "indptr must rise"),
        (([1, 2], [0, 1], [0, 3, 2]), "indptr must rise"),
        (([1, 2], [0, 1], [0, 1, 3]), "indptr must rise"),
        (([1, 2], [0, 1], [0, 2, 1]), "indptr must rise"),
        (([1, 2], [0, 1], [0, 2]), "indptr has 2 elements"),
        (([1], [0, 1], [0, 1, 2]), "1 values for 2 indices"),
        (([1, 2], [0.5, 1], [0, 1, 2]), "must be integers"),
        (([1, 2], ([0, 2], [0, 1])), "less than 2"),
        (([1, 2], ([0], [0, 1])), "coordinates has 1 elements"),
        (([[1, 2]], ([0, 1], [0, 1])), "one axis"),
        (np.ones((3, 3), "float32"), "shape is"),
        (np.ones((2, 3), "float16"), "float16"),
    ],
)
def test_malformed_arrays(source, match):
    with pytest.raises(ValueError, match=f"csr_array: .*{match}"):
        sparse.csr_array(source, shape=(2, 3))


@pytest.mark.needs("int64")
def test_wide_indices():
    with pytest.raises(ValueError, match="4294967296"):
        sparse.csr_array(([1], [1 << 32], [0, 1]), shape=(1, 3))
    a = sparse.coo_array((np.float32([1, 2, 4]), ([0, 0, 0], [1 << 40, 5, 1 << 40]))).tocsr()
    assert (a.indices.tolist(), a.data.tolist()) == ([5, 1 << 40], [2, 5])
    assert sparse.coo_array([[2**63 + 1, 0]], dtype="uint64").data.tolist() == [2**63 + 1]


@pytest.mark.parametrize("name", ["indices", "indptr"])
@pytest.mark.parametrize("in_place", [False, True])
def test_indices_that_are_spoilt_later(name, in_place):
    a = sparse.csr_array(DENSE)
    indices, transpose, x = getattr(a, name), a.T, vk.ones(7, "float32")
    uses = [
        lambda: a @ x,
        a.toarray,
        a.tocsc,
        a.sum,
        a.get,
        a.diagonal,
        lambda: a[1],
        lambda: a + a,
    ]
    uses += [lambda: sparse.vstack([a, a]), lambda: x @ transpose][: 1 + in_place]
    assert_same(x @ transpose, DENSE.sum(1))
    spoilt = indices if in_place else indices.copy()
    spoilt[1] = 1 << 30
    setattr(a, name, spoilt)
    for use in uses:
        with pytest.raises(ValueError, match="but one is"):
            use()


def test_which_results_share_arrays():
    a = sparse.csr_array(DENSE)
    copies = [
        a.copy(),
        copy.deepcopy(a),
        a.tocoo(copy=True),
        a.tocsc(),
        a[:],
        a[1:3],
        a.conj(),
        +0 + a,
    ]
    for b in [*copies, a * 1, a.real, sparse.csr_array(a, copy=True), sparse.vstack([a])]:
        b.data[...] = 9
        (b.col if b.format == "coo" else b.indices)[...] = 0
    assert_same(a.toarray(), DENSE)
    view = a.T
    a *= 2
    assert_same(view.toarray(), 2 * DENSE.T)


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data(), format=st.sampled_from(FORMATS))
def test_conversions(dtype, data, format):
    a = data.draw(matrices(dtype=dtype))
    check(lambda a: a.asformat(format), a)
    check(lambda a: a.T.asformat(format), a)
    check(lambda a: a.toarray(), a)
    check(lambda a: a.reshape(a.shape[::-1], order="F"), a)
    assert on_device(a).asformat(format).nnz == a.asformat(format).nnz


@given(matrices(), st.sampled_from(["sum_duplicates", "eliminate_zeros", "sort_indices"]))
def test_methods_that_work_in_place(a, method):
    a = a.tocsr() if a.format == "coo" and method == "sort_indices" else a.T
    ours = on_device(a.T).T
    getattr(ours, method)()
    getattr(a, method)()
    assert_same(ours, a)
    names = ("row", "col") if a.format == "coo" else ("indices", "indptr")
    assert_same(*(tuple(getattr(x, name) for name in names) for x in (ours, a)))


@given(matrices((4, 7)), st.sampled_from([0, 9, [5], [5, 6, 7, 8, 9]]), st.integers(-3, 6))
def test_setdiag(a, values, k):
    ours, expected = on_device(a), a.tolil()
    ours.setdiag(values, k)
    expected.setdiag(values, k)
    assert_same(ours, expected.asformat(a.format))


def test_out_and_order():
    a, out = sparse.csr_array(DENSE), np.ones((4, 7), "float32")
    assert a.toarray(out=out) is out
    np.testing.assert_array_equal(out, DENSE)
    assert a.toarray("F").flags.f_contiguous
    assert_same(a.sum(0, out=vk.empty(7, "float32")), DENSE.sum(0))
    assert sparse.csr_matrix(a).sum(out=vk.empty((1, 1), "float32")).item() == DENSE.sum()
    with pytest.raises(ValueError, match="toarray"):
        a.toarray(out=out.T)


@pytest.mark.filterwarnings("ignore:.*(inefficient|not sparse|dense matrix)")
@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_two_sparse_operands(dtype, data):
    a = data.draw(matrices(dtype=dtype))
    b = data.draw(matrices(a.shape, dtype))
    methods = [lambda a, b: a.multiply(b), lambda a, b: a.maximum(b)]
    for function in (operator.add, operator.sub, operator.ne, operator.ge, *methods):
        check(function, a, b)
    assert (on_device(a) != on_device(a)).nnz == 0


@given(matrices((4, 7)))
def test_scalar_and_dense_operands(a):
    for function in (operator.neg, abs, lambda a: 3 * a, lambda a: a / 4, lambda a: a > 1):
        check(function, a)
    check(lambda a: a.power(2), a)
    check(lambda a: a.astype("int32"), a)
    check(lambda a: (a * np.complex64(1j)).conj().imag, a)
    for x in (DENSE, DENSE[0], DENSE[:, :1]):
        for function in (
            operator.add,
            operator.sub,
            lambda a, x: x - a,
            lambda a, x: a.multiply(x),
        ):
            check(function, a, x)


def test_multiply_broadcasts():
    a, row, column = (scipy.sparse.csr_array(x) for x in (DENSE, DENSE[:1], DENSE[:, :1]))
    for pair in [(a, row), (column, a), (row, column), (row, DENSE)]:
        check(operator.mul, *pair)


def test_what_would_not_be_sparse():
    a = sparse.csr_array(DENSE)
    for call in (lambda: a + 1, lambda: 1 - a, lambda: a**0):
        with pytest.raises(NotImplementedError):
            call()
    with pytest.raises(ValueError, match=r"add: the shapes \(4, 7\) and \(7, 4\)"):
        a + a.T
    with pytest.warns(sparse.SparseEfficiencyWarning):
        assert_same((a == 0).toarray(), DENSE == 0)


@pytest.mark.parametrize("dtype", DTYPES[:3])
@given(data=st.data(), axis=st.sampled_from([None, 0, 1, -1]), k=st.integers(-8, 8))
def test_reductions(dtype, data, axis, k):
    a = data.draw(matrices(dtype=dtype))
    check(lambda a: a.sum(axis), a)
    check(lambda a: a.diagonal(k), a)
    check(lambda a: a.trace(k), a)
    check(lambda a: a.nonzero(), a)
    assert np.array_equal(on_device(a).count_nonzero(axis), np.count_nonzero(a.toarray(), axis))
    if min(a.shape):
        expected = a.toarray().mean(
            axis, keepdims=axis is not None and "matrix" in type(a).__name__
        )
        assert_same(on_device(a).mean(axis), expected, rtol=1e-6)
        check(lambda a: a.max(axis), a)
        check(lambda a: a.min(axis, explicit=True), a)


def test_extremes_of_full_rows_and_of_nan():
    a = scipy.sparse.csr_array(np.float32([[-1, -2], [-3, 0], [np.nan, 4], [0, 0]]))
    for method in ("max", "min", "nanmax"):
        check(operator.methodcaller(method, axis=1), a)
    with pytest.raises(ValueError, match="max"):
        sparse.csr_array((0, 3)).max()


KEYS = st.sampled_from(
    [2, -1, slice(None), slice(1, 3), slice(3, 1), slice(None, None, -2), [3, 0, -1], [1]]
)


@pytest.mark.parametrize("name", CLASSES[:4])
@given(KEYS, KEYS)
def test_indexing(name, rows, columns):
    a = host_matrix(name, (4, 7))
    check(lambda a: a[rows], a)
    check(lambda a: a[rows, columns], a)


def test_indexing_by_tensors_and_masks():
    a, rows = host_matrix("csr_array", (4, 7), count=40), np.array([3, 0, 3])
    check(lambda a, rows: a[rows], a, rows)
    assert_same(on_device(a)[1, 2:, None].toarray(), a.toarray()[1, 2:, None])
    check(lambda a, rows: a[rows[:, None], rows], a, rows)
    check(lambda a, mask: a[..., mask], a, DENSE[0] > 0)
    check(lambda a, mask: a[mask], a, DENSE > -9)
    assert_same(vk.stack([row.toarray() for row in on_device(a).tocoo()]), a.toarray())
    for key in (4, (0, -8), [0, 4], vk.asarray([-5]), (0, 0, 0), 0.5, ([0, 1], [0, 1, 2]), [True]):
        with pytest.raises(IndexError, match="getitem"):
            on_device(a)[key]


BUILDERS = {
    "eye_array": lambda s, a, b: s.eye_array(3, 5, k=-1, dtype="float32", format="csc"),
    "eye": lambda s, a, b: s.eye(3, 2, 2, "float32") + s.identity(3, "float32").tocsr()[:, :2],
    "diags": lambda s, a, b: s.diags([[1.0, 0, 3], [4.0, 5]], [0, -1]),
    "diags_array": lambda s, a, b: s.diags_array([1, 2], offsets=[2, -1], shape=(3, 4), dtype="f"),
    "kron": lambda s, a, b: s.kron(a, b.T, format="csr"),
    "kronsum": lambda s, a, b: s.kronsum(a @ b.T, b.T @ a),
    "hstack": lambda s, a, b: s.hstack([a, b, a]),
    "vstack": lambda s, a, b: s.vstack([a, a], dtype="int32"),
    "block_array": lambda s, a, b: s.block_array([[a, None], [DENSE, b]]),
    "bmat": lambda s, a, b: s.bmat([[a, b], [b, a]]),
    "block_diag": lambda s, a, b: s.block_diag([a, DENSE, b.T]),
    "triu": lambda s, a, b: s.triu(a, 1),
    "tril": lambda s, a, b: s.tril(a, -1, "csr"),
    "find": lambda s, a, b: s.find(a),
}


@pytest.mark.parametrize("name", BUILDERS)
@given(st.sampled_from(CLASSES), st.sampled_from(CLASSES))
def test_builders(name, first, second):
    a, b = host_matrix(first, (4, 7)), host_matrix(second, (4, 7), seed=1)
    build = BUILDERS[name]
    assert_same(build(sparse, on_device(a), on_device(b)), build(scipy.sparse, a, b))


def test_builders_of_empty_matrices():
    empty = sparse.csr_array((2, 3), dtype="float32")
    assert_same(sparse.kron(empty, DENSE).toarray(), np.zeros((8, 21), "float32"))
    assert_same(sparse.hstack([empty, empty[:, :0]]).toarray(), np.zeros((2, 3), "float32"))


def test_wrong_arguments_of_builders():
    a = sparse.csr_array(DENSE)
    for call, match in [
        (lambda: sparse.vstack([a, a.T.tocsr()]), r"vstack: block \[1, 0\]"),
        (lambda: sparse.diags([[1, 2]], [0], shape=(3, 3)), "needs 3 values"),
        (lambda: sparse.diags([1, 2], [0, 0], shape=(3, 3)), "distinct offsets"),
        (lambda: sparse.eye(3, format="lil"), "'lil'"),
    ]:
        with pytest.raises(ValueError, match=match):
            call()


@pytest.mark.parametrize("name", CLASSES)
def test_pickling_and_printing(name):
    host = host_matrix(name, (4, 7), count=60).T
    a = on_device(host.T).T
    stored = pickle.dumps(a)
    assert b"vkarray.scipy.sparse" in stored
    assert b"_scipy" not in stored
    assert_same(pickle.loads(stored), host)
    assert str(a) == str(host)
    assert sparse.issparse(a)
    assert not sparse.issparse(host)


@pytest.mark.parametrize(
    ("change", "match"), [({"format": 2}, "upgrade"), ({"shape": (4, 2)}, "less than 2")]
)
def test_a_pickle_is_checked(change, match):
    state = sparse.csr_array(DENSE).__getstate__() | change
    with pytest.raises(ValueError, match=match):
        object.__new__(sparse.csr_array).__setstate__(state)


def test_item_assignment_says_what_to_do_instead():
    with pytest.raises(TypeError, match=r"setitem: a csr_array .* coo_array\(\(data, \(row, col"):
        sparse.eye_array(2, dtype="float32")[0, 1] = 1


def test_duplicates_are_summed_in_the_dtype_of_their_own_matrix():
    place = ([0, 0], [0, 0])
    true, halves = (scipy.sparse.coo_array((x, place)) for x in ([True] * 2, np.float32([0.5] * 2)))
    ten = scipy.sparse.csr_array(np.float32([[10]]))
    for function in (lambda a, b: a + b, lambda a, b: b.multiply(a), lambda a, b: a @ b):
        assert function(on_device(true), on_device(ten)).sum() == function(true, ten).sum()
    for source in (true, halves, on_device(true), on_device(halves)):
        assert_same(sparse.csr_array(source, dtype="int32").toarray(), np.int32([[1]]))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, ij: sparse.csr_array((x, [0, 1], [0, 1])),
        lambda x, ij: sparse.coo_array((x, ij)).setdiag(x),
        lambda x, ij: sparse.diags(ij, [0, 1], shape=(2, 2), dtype="float32"),
        lambda x, ij: sparse.block_diag([x]),
        lambda x, ij: sparse.linalg.lsqr(vk.eye(2, dtype="float32"), x),
    ],
)
def test_operands_stay_textures(call):
    x = vk.asarray([1, 2], "float32", storage="texture3d")
    ij = vk.asarray([[0, 1], [0, 1]], "int32", storage="texture3d")
    call(x, ij)
    assert x.storage == ij.storage == "texture3d"


@pytest.mark.long
def test_kronsum_of_mixed_dtypes_on_a_device_without_float64():
    source = """
        total = vk.scipy.sparse.kronsum(np.float32([[0.5]]), np.int32([[2]]))
        assert (total.dtype, total.sum()) == ("float32", 2.5)
    """
    run_script(source, VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0")
