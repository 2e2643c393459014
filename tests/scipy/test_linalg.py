"""`vkarray.scipy.linalg` against SciPy."""

import warnings

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import random_array, run_script
from tests.support.spectral_checks import widen
from vkarray.scipy import linalg
from vkarray.testing import assert_matches_numpy, tensors

long = pytest.mark.long
DTYPES = ["float32", *(pytest.param(x, marks=long) for x in ("float64", "complex64", "complex128"))]
STORAGES = st.sampled_from(["buffer", "texture2d", "texture3d"])
# One size fits in a subgroup, and the other takes the blocked path on every device.
SIZES = [3, pytest.param(70, marks=long)]


def well_conditioned(shape, dtype, seed=0):
    n = shape[-1]
    return (random_array(shape, dtype, seed) / (4 * n**0.5) + 2 * np.eye(n)).astype(dtype)


def positive_definite(shape, dtype):
    a = well_conditioned(shape, dtype)
    return a @ a.conj().mT


def assert_close(got, expected, roundings=64):
    """Shapes and dtypes are equal, and errors are small against the largest element."""
    if isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_close(*pair, roundings)
        return
    expected = np.asarray(expected)
    eps = np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    assert_matches_numpy(got, expected, atol=roundings * eps * abs(expected).max(initial=0))


def assert_same(name, *args, **options):
    expected = getattr(scipy.linalg, name)(*args, **options)
    assert_close(getattr(linalg, name)(*args, **options), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
@given(
    trans=st.sampled_from([0, 1, 2, "N", "T", "C"]),
    lower=st.booleans(),
    unit=st.booleans(),
    is_vector=st.booleans(),
    storage=STORAGES,
)
def test_solve_triangular(dtype, n, trans, lower, unit, is_vector, storage):
    a, b = well_conditioned((2, n, n), dtype), random_array((n,) if is_vector else (n, 2), dtype)
    expected = scipy.linalg.solve_triangular(a, b, trans, lower, unit)
    unused = ~np.tri(n, k=-unit, dtype=bool)
    a[:, unused if lower else unused.T] = np.nan
    a = vk.asarray(a, storage=storage)
    assert_close(linalg.solve_triangular(a, b, trans, lower, unit, check_finite=False), expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape",
    [(2, 5, 5), (7, 3), (3, 7), (1, 1)]
    + [pytest.param(x, marks=long) for x in [(2, 70, 70), (300, 40), (40, 90), (270, 270)]],
)
def test_lu_has_lapacks_factors_and_pivots(shape, dtype):
    a = random_array(shape, dtype)
    a *= np.geomspace(1, 100, shape[-2])[:, None]  # equilibration would undo this
    factors, pivots = scipy.linalg.lu_factor(widen(a))
    assert_close(linalg.lu_factor(a), (factors.astype(dtype), pivots), 16 * max(shape))
    p, lower, upper = linalg.lu(a)
    assert_close(p @ lower @ upper, a)
    assert_close(vk.matmul(*linalg.lu(a, permute_l=True)), a)
    np.testing.assert_array_equal(
        linalg.lu(a, p_indices=True)[0], scipy.linalg.lu(a, p_indices=True)[0]
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_pivots_break_ties_and_near_ties_as_lapack_does(dtype):
    # The first swap moves row 0 below row 1, which therefore wins their tie.
    tied = np.array([[0, 1, 0], [0, 1, 1], [1, 0, 0]], dtype)
    near = np.array([[1, 0, 0], [1 + np.finfo(dtype).eps, 1, 0], [1, 0, 1]], dtype)
    for a in (tied, near):
        assert linalg.lu_factor(a)[1].tolist() == scipy.linalg.lu_factor(a)[1].tolist()


@pytest.mark.parametrize("scale", [1e-36, 1e38])
def test_extreme_scales(scale):
    a = np.float32([[1, 2, 0], [3, 1, 1], [0, 1, 2]]) * np.float32(scale)
    assert_close(linalg.lu_solve(linalg.lu_factor(a), a[:, 0]), np.float32([1, 0, 0]))
    assert float(linalg.det(a)) == pytest.approx(-11 * scale**3, rel=1e-6, abs=0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_solving_with_factors(n, dtype):
    a, b = well_conditioned((2, n, n), dtype)[:, ::-1], random_array((n, 2), dtype)
    a = np.roll(a, 1, axis=1) if n > 3 else a[:, [0, 2, 1]]  # not its own inverse permutation
    for trans in range(3):
        expected = scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b, trans)
        assert_close(linalg.lu_solve(linalg.lu_factor(a), b, trans), expected)
    a = positive_definite((2, n, n), dtype)
    for lower in (False, True):
        factor = scipy.linalg.cho_factor(a, lower)
        assert_close(linalg.cho_factor(a, lower)[0], scipy.linalg.cholesky(a, lower))
        assert_close(linalg.cho_solve(factor, b), scipy.linalg.cho_solve(factor, b))
    assert_same("cholesky", a)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_triangle_with_more_rows_than_a_workgroup_has_threads(dtype):
    a, b = well_conditioned((2, 523, 523), dtype), random_array((523, 3), dtype)
    assert_same("solve_triangular", a, b)
    a[1, 300, 300] = 0
    with pytest.raises(linalg.LinAlgError):
        linalg.solve_triangular(a, b)


def test_singular_factors_never_give_a_finite_answer():
    a, b = np.float32([[1, 2, 0], [2, 4, 0], [0, 0, 1]]), np.ones(3, "float32")
    with pytest.warns(linalg.LinAlgWarning, match="Diagonal number 2"):
        factors = linalg.lu_factor(a)
    assert not np.isfinite(np.asarray(linalg.lu_solve(factors, b))).all()
    with pytest.raises(linalg.LinAlgError, match="solve_triangular: singular"):
        linalg.solve_triangular(factors[0], b)


@pytest.mark.parametrize("pivot", [-1, 3, 2**32])
def test_a_pivot_out_of_bounds_raises(pivot):
    identity = np.eye(3, dtype="float32")
    with pytest.raises((IndexError, OverflowError), match="lu_solve"):
        linalg.lu_solve((identity, np.array([0, pivot, 2])), identity[0]).tolist()


@pytest.mark.parametrize("dtype", DTYPES)
@given(
    assume_a=st.sampled_from(
        [None, "pos", "sym", "her", "diagonal", "upper triangular", "lower triangular"]
    ),
    lower=st.booleans(),
)
def test_solve_and_inv_use_only_the_assumed_part(dtype, assume_a, lower):
    a, b = well_conditioned((2, 3, 3), dtype), random_array((3, 2), dtype)
    a[:, range(3), range(3)] = 2
    assert_same("solve", a, b, lower=lower, assume_a=assume_a, transposed=a.dtype.kind == "f")
    expected = scipy.linalg.solve(a, np.eye(3, dtype=dtype), lower=lower, assume_a=assume_a)
    assert_close(linalg.inv(a, lower=lower, assume_a=assume_a), expected)


def test_an_ill_conditioned_matrix_warns():
    a = np.float32([[1, 1, 0], [1, 1 + 2**-23, 0], [0, 0, 8]])
    with pytest.warns(linalg.LinAlgWarning, match="solve"):
        linalg.solve(a, a[0])
    with pytest.warns(linalg.LinAlgWarning, match="inv"):
        linalg.inv(a)
    with warnings.catch_warnings(action="error"):
        linalg.solve(a + np.float32(1e-4) * np.eye(3, dtype="float32"), a[0])


@pytest.mark.parametrize("dtype", DTYPES)
def test_expm_scales_each_matrix_of_a_stack_by_itself(dtype):
    a = random_array((4, 3, 3), dtype) * np.float32([0, 0.01, 1, 10])[:, None, None]
    for got, expected in zip(linalg.expm(a), scipy.linalg.expm(widen(a)), strict=True):
        assert_close(got, expected.astype(dtype), 256)


def test_expm_of_stiff_and_far_from_normal_matrices():
    stiff = [[-1e6, 0, 0], [1e6, -1e-3, 0], [0, 1e-3, 0]]
    skewed = [[1, 1e8, 0], [1e-9, -1, 0], [0, 0, 1]]
    a = np.float32([stiff, skewed, np.full((3, 3), np.nan), np.diag([-np.inf, 0, 1])])
    expected = [*scipy.linalg.expm(widen(a[:2])), a[2], np.diag([0, 1, np.e])]
    np.testing.assert_allclose(linalg.expm(a), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("lower", [False, True])
def test_generalised_eigh(dtype, kind, lower):
    a, b = random_array((2, 3, 3), dtype, 1), positive_definite((2, 3, 3), dtype)
    b = np.tril(b) if lower else np.triu(b)
    options = {"type": kind, "lower": lower, "subset_by_index": (1, 2)}
    (w, v), expected = linalg.eigh(a, b, **options), scipy.linalg.eigh(a, b, **options)
    assert_close((w, abs(v)), (expected[0], abs(expected[1])), 256)


def test_a_subset_by_value_excludes_its_lower_end():
    a = np.float32([np.diag([1, 2, 3]), np.diag([2, 2.5, 4])])
    w, v = linalg.eigh(a, subset_by_value=(1, 3))
    assert w.tolist() == [[2, 3], [2, 2.5]]
    assert_close(a @ v, np.asarray(v * w[:, None]))
    with pytest.raises(ValueError, match="same number of eigenvalues"):
        linalg.eigvalsh(a, subset_by_value=(0, 3))


@long
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (2, 4, 4)])
def test_decompositions(shape, dtype):
    a, b = random_array(shape, dtype), random_array((shape[-2], 2), dtype, 1)
    for name in ("svdvals", "pinv", "polar"):
        assert_same(name, a)
    for mode in ("full", "economic"):
        assert_same("qr", a, mode=mode)
    assert_close(linalg.qr(a, mode="r"), scipy.linalg.qr(a)[1:])
    got, expected = linalg.lstsq(a, b), scipy.linalg.lstsq(a, b)
    assert_close([got[0], got[1], got[3]], [expected[0], expected[1], expected[3]], 256)
    np.testing.assert_array_equal(got[2], expected[2])
    for name in ("orth", "null_space"):
        got, expected = getattr(linalg, name)(a), getattr(scipy.linalg, name)(a)
        assert got.shape == expected.shape
        assert_close(got @ got.conj().mT, expected @ expected.conj().mT)


@pytest.mark.parametrize("dtype", ["int32", pytest.param("complex64", marks=long)])
@given(data=st.data(), rows=st.integers(1, 4), columns=st.integers(1, 4))
def test_special_matrices(dtype, data, rows, columns):
    c, r = (data.draw(tensors(dtype, (n,), elements=st.integers(-9, 9))) for n in (rows, columns))
    for name, args in [("toeplitz", (c, r)), ("hankel", (c, r)), ("block_diag", (c, r))] + [
        (name, (c,)) for name in ("toeplitz", "hankel", "circulant")
    ]:
        expected = getattr(scipy.linalg, name)(*map(np.asarray, args))
        assert_matches_numpy(getattr(linalg, name)(*args), expected)


def test_empty_matrices():
    empty = np.zeros((0, 0), "float32")
    for name in ("lu", "lu_factor", "expm", "inv", "cholesky", "eigh", "pinv"):
        assert_same(name, empty)
    for name in ("solve", "solve_triangular"):
        assert_same(name, empty, np.zeros(0, "float32"))
    assert linalg.lu_solve(linalg.lu_factor(empty), empty).shape == (0, 0)
    assert linalg.toeplitz([], [1.0, 2.0]).shape == (0, 2)


@long
@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "float16"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_dtypes(dtype):
    a = np.eye(3, dtype=dtype)
    for name in ("lu", "expm", "inv", "det", "cholesky", "svdvals"):
        assert_same(name, a)
    for name in ("solve", "solve_triangular"):
        assert_same(name, a, a)


@pytest.mark.parametrize(
    ("name", "args", "options", "error"),
    [
        ("lu", [[[np.nan]]], {}, ValueError),
        ("norm", [[np.inf]], {}, ValueError),
        ("solve", [np.ones((2, 3)), np.ones(2)], {}, ValueError),
        ("solve", [np.eye(2), np.ones(2)], {"assume_a": "round"}, ValueError),
        ("solve_triangular", [np.eye(2), np.ones(3)], {}, ValueError),
        ("solve_triangular", [np.eye(2), np.ones(2)], {"trans": 3}, ValueError),
        ("expm", [np.ones((2, 3))], {}, linalg.LinAlgError),
        ("eigh", [np.eye(2)], {"subset_by_index": (0, 2)}, ValueError),
        ("eigh", [np.eye(2)], {"driver": "gv"}, ValueError),
        ("eig", [np.eye(2)], {"left": True}, NotImplementedError),
        ("qr", [np.eye(2)], {"pivoting": True}, NotImplementedError),
    ],
)
def test_errors_name_the_function(name, args, options, error):
    with pytest.raises(error, match=name):
        getattr(linalg, name)(*map(np.float32, args), **options)


@long
def test_a_device_without_64_bit_types():
    run_script(
        """
        from vkarray.scipy import linalg
        a = [[0, 2], [1, 1]]
        assert linalg.lu_solve(linalg.lu_factor(a), [4, 3]).tolist() == [1, 2]
        assert linalg.det(a).dtype == linalg.expm(a).dtype == linalg.solve(a, [4, 3]).dtype == "f4"
        assert linalg.eigvalsh(a, subset_by_value=(0, 5)).shape == (1,)
        """,
        VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0",
    )
