"""`cholesky`, `solve`, `inv`, `det`, `slogdet` and `matrix_power`.

Results are judged by their residuals, which a stable method keeps small at any condition number.
"""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import forget_plans, random_array, run_script
from tests.support.spectral_checks import widen
from vkarray import linalg
from vkarray._kernels.linalg import lu
from vkarray.testing import assert_matches_numpy, tensors

LinAlgError = np.linalg.LinAlgError
# The two dtypes of a quick run cover real and complex, and 32 and 64 bits.
DTYPES = [
    "float32",
    "complex128",
    pytest.param("float64", marks=pytest.mark.long),
    pytest.param("complex64", marks=pytest.mark.long),
]
# One size fits in a subgroup, and the other takes the blocked path on every device.
SIZES = [7, 70]


def positive_definite(shape, dtype):
    a = widen(random_array(shape, dtype))
    return (a @ a.conj().mT + np.eye(shape[-1])).astype(dtype)


def with_condition_number(n, dtype, condition, *, hermitian=False):
    u, v = (np.linalg.qr(widen(random_array((n, n), dtype, seed)))[0] for seed in (1, 2))
    return ((u * np.geomspace(1, 1 / condition, n)) @ (u if hermitian else v).conj().T).astype(
        dtype
    )


def assert_solves(a, x, b):
    """Each residual is within a few roundings of its row sum of |a| times its column's max |x|."""
    assert x.dtype == a.dtype
    eps, n = np.finfo(a.dtype).eps, a.shape[-1]
    a, x, b = widen(a), widen(x), widen(b)
    scale = np.abs(a).sum(-1, keepdims=True) * np.abs(x).max(-2, keepdims=True, initial=0)
    assert (np.abs(a @ x - b) <= (4 + n**0.5) * eps * scale).all()


def assert_is_cholesky_factor(a, factor):
    assert (factor.shape, factor.dtype) == (a.shape, a.dtype)
    eps, n, lower = np.finfo(a.dtype).eps, a.shape[-1], widen(factor)
    diagonal = np.linalg.diagonal(lower)
    assert not np.triu(lower, 1).any()
    assert (diagonal.real > 0).all()
    assert not diagonal.imag.any()
    roots = np.sqrt(np.linalg.diagonal(widen(a)).real)[..., None]
    assert (np.abs(lower @ lower.conj().mT - a) <= (4 + n**0.5) * eps * roots * roots.mT).all()


def assert_determinant(a):
    expected = np.linalg.slogdet(widen(a))
    error = 4 * np.finfo(a.dtype).eps * (a.shape[-1] + np.linalg.cond(widen(a)).max())
    sign, logarithm = linalg.slogdet(a)
    assert_matches_numpy(sign, expected.sign.astype(a.dtype), atol=error)
    assert_matches_numpy(logarithm, expected.logabsdet.astype(a.real.dtype), atol=error, ulp=4)


def check_all(batch, n, dtype, columns=3):
    a, b = random_array((*batch, n, n), dtype), random_array((*batch, n, columns), dtype, 1)
    assert_solves(a, linalg.solve(a, b), b)
    assert_determinant(a)
    a = positive_definite((*batch, n, n), dtype)
    assert_is_cholesky_factor(a, linalg.cholesky(a))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("batch", "n"), [((), 1), ((67,), 3), ((2, 19), 8), ((3,), 33), ((), 301)])
def test_residuals(batch, n, dtype):
    check_all(batch, n, dtype)


@pytest.mark.long
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 4, 5, 9, 15, 16, 17, 31, 32, 63, 64, 65, 128, 129, 256, 257, 700])
def test_residuals_around_every_block_size(n, dtype):
    check_all((2,), n, dtype, columns=n + 1)


@pytest.mark.parametrize("cached_bytes", [0, 30_000])
def test_blocks_too_large_for_the_cache(monkeypatch, cached_bytes):
    monkeypatch.setattr(lu, "_MAX_CACHED_BYTES", cached_bytes)
    monkeypatch.setattr(lu, "_BLOCK_COLUMNS", 32)
    forget_plans()
    check_all((2,), 75, "float32", columns=40)
    for shape in [(75, 37), (37, 75)]:
        a = random_array(shape)
        factors = vk.scipy.linalg.lu(a, permute_l=True)
        assert_matches_numpy(vk.matmul(*factors), a, atol=1e-4)
    forget_plans()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_ill_conditioned_input(n, dtype):
    condition = 0.01 / np.finfo(dtype).eps
    a, b = with_condition_number(n, dtype, condition), random_array((n, 3), dtype)
    assert_solves(a, linalg.solve(a, b), b)
    assert_solves(a, linalg.inv(a), np.eye(n))
    a = with_condition_number(n, dtype, condition, hermitian=True)
    assert_is_cholesky_factor(a, linalg.cholesky(a))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_scaling_by_powers_of_two_changes_no_digit(n, dtype):
    a, b = random_array((n, n), dtype), random_array((n, 3), dtype, 1)
    x, (sign, logarithm) = np.asarray(linalg.solve(a, b)), map(np.asarray, linalg.slogdet(a))
    max_exponent = np.finfo(dtype).maxexp - 28
    exponents = np.random.default_rng(0).integers(-max_exponent, max_exponent, (n, 1))
    scales = np.ldexp(1.0, exponents).astype(a.real.dtype)
    assert_matches_numpy(linalg.solve(a * scales, b * scales), x)
    scaled = linalg.slogdet(a * scales)
    assert_matches_numpy(scaled.sign, sign)
    expected = (logarithm + exponents.sum() * np.log(2)).astype(logarithm.dtype)
    assert_matches_numpy(scaled.logabsdet, expected, ulp=4)

    # Scaled columns may get other pivots.
    assert_solves(a, np.asarray(linalg.solve(a * scales.T, b)) * scales, b)

    a, roots = positive_definite((n, n), dtype), np.ldexp(1.0, exponents // 2).astype(scales.dtype)
    factor = np.asarray(linalg.cholesky(a))
    assert_matches_numpy(linalg.cholesky(a * roots * roots.T), factor * roots, ulp=1e-9)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("scale", [2.0**-125, 2.0**125])
def test_input_at_the_ends_of_the_range(n, scale):
    a = (np.ones((n, n)) + np.diag(np.linspace(0.001, 6, n))).astype("float32")
    b = np.abs(a[:, :3])
    assert_solves(a, linalg.solve(a * scale, b * scale), b)
    assert_is_cholesky_factor(a * scale, linalg.cholesky(a * scale))


@pytest.mark.parametrize("n", SIZES)
def test_small_unknowns_survive_beside_large_ones(n):
    values = np.geomspace(1e-30, 1e30, n).astype("float32")
    assert_matches_numpy(linalg.solve(np.eye(n, dtype="float32"), values), values)
    assert_matches_numpy(linalg.solve(np.diag(values), np.ones_like(values)), 1 / values, ulp=1)
    assert_matches_numpy(linalg.inv(np.diag(values)), np.diag(1 / values), ulp=1)


@pytest.mark.parametrize("n", SIZES)
def test_determinants_overflow_only_at_the_end(n):
    values = np.geomspace(1e30, 1e-30, n).astype("float32")
    expected = np.exp(np.log(widen(values)).sum()).astype("float32")
    assert_matches_numpy(linalg.det(np.diag(values)), expected, ulp=n)
    extremes = np.stack([np.eye(n, dtype="float32") * size for size in (1e30, 1e-30, 1)])
    assert_matches_numpy(linalg.det(extremes), np.float32([np.inf, 0, 1]))
    expected = n * np.log(widen(extremes[:, 0, 0]))
    assert_matches_numpy(linalg.slogdet(extremes).logabsdet, expected.astype("float32"), ulp=4)


@pytest.mark.parametrize("n", [*SIZES, 290])
def test_permutations_are_exact(n):
    rng = np.random.default_rng(n)
    orders = [np.roll(np.arange(n), 1), np.arange(n)[::-1], *(rng.permutation(n) for _ in range(4))]
    a = np.eye(n, dtype="float32")[orders]
    assert_matches_numpy(linalg.det(a), np.linalg.det(a))
    np.testing.assert_array_equal(np.asarray(linalg.inv(a[:3])), a[:3].mT)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_a_singular_matrix_raises_at_the_call(n, dtype):
    good = random_array((n, n), dtype)
    zero_column, zero_row, equal_rows = good.copy(), good.copy(), np.tile(good[0], (n, 1))
    zero_column[:, n // 2] = zero_row[-2] = 0
    for bad in (zero_column, zero_row, equal_rows, np.zeros_like(good)):
        stack = np.stack([good, good, bad])
        with pytest.raises(LinAlgError, match=r"solve: Singular matrix .* of matrix 2"):
            linalg.solve(stack, good[0])
        with pytest.raises(LinAlgError, match="inv: Singular matrix"):
            linalg.inv(bad)
        assert_matches_numpy(linalg.det(bad), np.zeros((), dtype))
        sign, logarithm = linalg.slogdet(stack)
        assert (np.asarray(sign)[2], np.asarray(logarithm)[2]) == (0, -np.inf)
    assert_solves(good, linalg.solve(good, zero_row[:, :3]), zero_row[:, :3])


@pytest.mark.parametrize("dtype", DTYPES)
def test_proportional_rows_cancel_exactly(dtype):
    rows = random_array((500, 1, 2), dtype)
    assert not np.asarray(linalg.det(np.concat([rows, -4 * rows], axis=1))).any()
    with pytest.raises(LinAlgError):
        linalg.inv(np.arange(1, 10).reshape(3, 3).astype(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_an_indefinite_matrix_raises_at_the_call(n, dtype):
    a = positive_definite((3, n, n), dtype)
    a[1, n - 2, n - 2] *= -1
    message = rf"cholesky: Matrix is not positive definite \(leading minor {n - 1} of matrix 1\)"
    with pytest.raises(LinAlgError, match=message):
        linalg.cholesky(a)
    for value in (0, 3, -np.inf):
        with pytest.raises(LinAlgError):
            linalg.cholesky(np.full((n, n), value, dtype))
    assert_is_cholesky_factor(a[0], linalg.cholesky(a[0]))


def test_a_capture_cannot_postpone_the_error():
    a = vk.eye(3, dtype="float32")
    with pytest.raises(RuntimeError, match="capture: inv"):
        vk.capture(linalg.inv)(a)
    step = vk.capture(linalg.det)
    assert [float(step(a * k)) for k in (1, 2, 0)] == [1, 8, 0]


def test_an_error_stays_in_its_thread():
    good, bad, stray_errors = vk.eye(3, dtype="float32"), vk.ones((3, 3), dtype="float32"), []

    def invert():
        try:
            for _ in range(50):
                linalg.inv(good)
        except LinAlgError as error:
            stray_errors.append(error)

    other = threading.Thread(target=invert)
    other.start()
    for _ in range(50):
        with pytest.raises(LinAlgError):
            linalg.inv(bad)
    other.join()
    assert not stray_errors


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", SIZES)
def test_nan_stays_in_its_matrix(n, dtype):
    a, b = positive_definite((3, n, n), dtype), random_array((n, 3), dtype)
    a[0], a[2, -2, 1] = np.nan, np.nan
    x, factor = np.asarray(linalg.solve(a, b)), np.asarray(linalg.cholesky(a))
    assert_solves(a[1], x[1], b)
    assert_is_cholesky_factor(a[1], factor[1])
    assert np.isnan(x[::2]).all()
    assert np.isnan(factor[::2, -1, -1]).all()
    for result in (linalg.det(a), *linalg.slogdet(a)):
        assert np.isnan(np.asarray(result)).tolist() == [True, False, True]


def test_an_infinite_diagonal():
    a = np.diag(np.float32([np.inf, 4, 1]))
    assert_matches_numpy(linalg.det(a), np.float32(np.inf))
    assert_matches_numpy(linalg.inv(a), np.diag(np.float32([0, 0.25, 1])))
    assert_matches_numpy(linalg.cholesky(a), np.sqrt(a))
    assert [float(part) for part in linalg.slogdet(-a)] == [-1, np.inf]


@pytest.mark.parametrize("n", SIZES)
def test_cholesky_uses_one_triangle(n):
    a = positive_definite((n, n), "complex128")
    lower = np.asarray(linalg.cholesky(a))
    a[np.diag_indices(n)] += 5j
    below = np.tri(n, dtype=bool)
    assert_matches_numpy(linalg.cholesky(np.where(below, a, np.nan)), lower)
    upper = linalg.cholesky(np.where(below.T, a, np.nan), upper=True)
    assert_matches_numpy(upper, lower.conj().T, atol=1e-13)


@pytest.mark.parametrize("n", [3, 33])
@pytest.mark.parametrize(
    ("a_batch", "b_batch", "columns"),
    [((), (4,), 2), ((4,), (), 2), ((2, 1, 3), (4, 1), 1), ((1,), (2, 1), 65), ((2,), None, None)],
)
def test_solve_broadcasts(n, a_batch, b_batch, columns):
    a = positive_definite((*a_batch, n, n), "float32")
    b = random_array((n,) if b_batch is None else (*b_batch, n, columns))
    assert_matches_numpy(linalg.solve(a, b), np.linalg.solve(a, b), atol=1e-4)


def test_a_broadcast_matrix_is_stored_once():
    count = 14_000  # so that one byte per broadcast element exceeds all other growth of the pool
    a, b = vk.eye(64, dtype="float32"), vk.ones((count, 64, 1), dtype="float32")
    vk.empty_cache()
    before = vk.stats()
    x = linalg.solve(a, b)
    grown = sum(vk.stats()[key] - before[key] for key in ("bytes_in_use", "bytes_cached"))
    assert grown < count * 64 * 64
    assert_matches_numpy(x, np.asarray(b))


@given(st.data(), st.sampled_from([(4, 4), (2, 3, 3), (2, 3, 2, 2), (3, 12, 12)]))
def test_any_strides_and_storage(data, shape):
    x, y = (data.draw(tensors("float32", shape, elements=st.integers(-3, 3))) for _ in range(2))
    x += vk.eye(shape[-1], dtype="float32") * 40
    a, b, storage = np.asarray(x), np.asarray(y), x.storage
    expected = np.linalg.solve(a, b)  # NumPy solves in float64, and rounds
    # A stable float32 solver may be off by the condition number times eps. That can reach 10 here.
    error_bound = np.linalg.cond(a).max() * np.finfo("float32").eps * abs(expected).max()
    assert_matches_numpy(linalg.solve(x, y), expected, atol=max(1e-7, float(error_bound)))
    assert_matches_numpy(linalg.det(x), np.linalg.det(a), ulp=32)
    assert_matches_numpy(linalg.cholesky(x), np.linalg.cholesky(a), atol=2e-6)
    assert_matches_numpy(x, a)
    assert x.storage == storage


def test_a_stack_of_small_systems_is_one_dispatch():
    a, b = (
        vk.asarray(positive_definite((500, 4, 4), "float32"), storage="buffer"),
        vk.ones(4, "float32"),
    )
    b = b.to_storage("buffer")
    vk.synchronize()
    before = vk.stats()["dispatches"]
    linalg.solve(a, b)
    assert vk.stats()["dispatches"] == before + 1


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3)])
def test_empty_input(shape):
    a = np.ones(shape, "float32")
    for name in ("cholesky", "inv", "det"):
        assert_matches_numpy(getattr(linalg, name)(a), getattr(np.linalg, name)(a))
    assert_matches_numpy(linalg.solve(a, a), np.linalg.solve(a, a))
    assert_matches_numpy(linalg.matrix_power(a, 0), np.linalg.matrix_power(a, 0))
    for got, expected in zip(linalg.slogdet(a), np.linalg.slogdet(a), strict=True):
        assert_matches_numpy(got, expected)


def test_dtypes_follow_numpy():
    a = np.array([[2, 1], [1, 1]], "int8")
    assert_matches_numpy(linalg.inv(a), np.linalg.inv(a))
    assert_matches_numpy(linalg.solve(a.astype("float32"), [3, 2]), np.ones(2))
    assert_matches_numpy(linalg.solve(a, [3j, 2j]), np.full(2, 1j))
    with pytest.raises(TypeError, match="det: dtype float16"):
        linalg.det(a.astype("float16"))


@pytest.mark.parametrize("n", [0, 1, 2, 3, 6, 13, 64, -1, -5])
def test_matrix_power(n):
    a = np.array([[[1, 1], [1, 0]], [[2, 1], [1, 1]]], "int32")
    x = vk.asarray(a)
    result = linalg.matrix_power(x, n)
    assert_matches_numpy(result, np.linalg.matrix_power(a, n), rtol=1e-13, atol=1e-15)
    result += 1
    assert_matches_numpy(x, a)


@pytest.mark.parametrize("name", ["cholesky", "inv", "det", "slogdet", "solve", "matrix_power"])
@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
def test_non_square_input_raises(name, shape):
    extra_args = {"solve": [np.ones(2)], "matrix_power": [2]}.get(name, [])
    with pytest.raises(LinAlgError, match=name):
        getattr(linalg, name)(np.ones(shape), *extra_args)


def test_other_bad_arguments():
    for shape in [(), (4,), (4, 3), (3, 1, 1), (5, 3, 1)]:
        with pytest.raises(ValueError, match="solve"):
            linalg.solve(np.ones((2, 3, 3)), np.ones(shape))
    with pytest.raises(TypeError, match="matrix_power"):
        linalg.matrix_power(np.eye(2), 1.5)
    with pytest.raises(LinAlgError):
        linalg.matrix_power(np.ones((2, 2)), -2)
    with pytest.raises(ValueError, match="inv"):
        vk.ops.vkarray.inv(vk.ones((2, 3)))


def test_a_device_with_minimum_limits():
    limits = "maxComputeWorkGroupInvocations=128,maxComputeSharedMemorySize=16384"
    source = """
        from tests.kernels.linalg.test_linalg_solvers import check_all
        check_all((3,), 4, "float32")
        check_all((), 150, "float32")
        assert vk.linalg.inv([[2, 1], [1, 1]]).dtype == vk.float32
    """
    run_script(source, VKARRAY_LIMITS=limits + ",shaderFloat64=0,shaderInt64=0")
