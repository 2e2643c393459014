"""The iterative solvers and `LinearOperator`, against SciPy."""

from unittest import mock

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg as reference
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import default_graph, random_array, run_script
from vkarray._tensor import host
from vkarray.scipy import sparse
from vkarray.scipy.sparse import linalg

pytestmark = pytest.mark.needs("float64")
long = pytest.mark.long
N = 24
SOLVERS = ["cg", "bicgstab", "gmres", "minres"]


def matrix(dtype="float64", *, hermitian=True):
    """Its eigenvalues are from about 1 to 5, so rounding barely changes the iterates."""
    a = random_array((N, N), dtype) / 40
    return ((a + a.conj().T if hermitian else a) + np.diag(np.linspace(1, 5, N))).astype(dtype)


def vector(dtype="float64", seed=1):
    return random_array((N,), dtype, seed)


def as_function(a):
    a = vk.asarray(a)
    return linalg.LinearOperator(a.shape, lambda x: a @ x, lambda x: a.conj().T @ x, dtype=a.dtype)


FORMS = st.sampled_from([vk.asarray, as_function, sparse.csr_array, scipy.sparse.csr_array])


@pytest.mark.parametrize("name", SOLVERS)
@given(
    form=FORMS,
    rtol=st.sampled_from([1e-2, 1e-8]),
    maxiter=st.sampled_from([None, 1, 7]),
    preconditioned=st.booleans(),
    guessed=st.booleans(),
)
def test_it_stops_at_scipys_iterate(name, form, rtol, maxiter, preconditioned, guessed):
    a, b = matrix(hermitian=name in ("cg", "minres")), vector()
    m = np.diag(np.diag(a) ** -0.5) if preconditioned else None
    options = {"rtol": rtol, "maxiter": maxiter, "M": m, "x0": vector(seed=2) if guessed else None}
    options |= {"restart": 5} if name == "gmres" else {}
    x, info = getattr(linalg, name)(form(a), b, **options)
    expected, expected_info = getattr(reference, name)(a, b, **options)
    assert info == expected_info
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-11, strict=True)


@long
@pytest.mark.parametrize("name", [*SOLVERS, "lsqr"])
@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
def test_other_dtypes(name, dtype, storage):
    a, b = matrix(dtype, hermitian=name in ("cg", "minres")), vector(dtype)
    x, *_ = getattr(linalg, name)(*(vk.asarray(x, storage=storage) for x in (a, b[:, None])))
    assert x.dtype == (np.result_type(dtype, float) if name == "lsqr" else dtype)
    np.testing.assert_allclose(x, np.linalg.solve(a, b), atol=1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in ("cg", "bicgstab", "minres")]
    + [
        ("gmres", {"callback_type": x, "restart": 3, "maxiter": 4})
        for x in ("x", "pr_norm", "legacy")
    ],
)
def test_callbacks_see_what_scipys_do(name, options):
    got, expected = [], []
    for module, seen in ((linalg, got), (reference, expected)):
        solve = getattr(module, name)
        solve(matrix(), vector(), callback=lambda x, to=seen: to.append(np.array(x)), **options)
    np.testing.assert_allclose(got, expected, atol=1e-11, strict=True)


@pytest.mark.parametrize("name", SOLVERS)
def test_a_function_may_reuse_its_result_and_is_not_called_in_vain(name):
    def calls_and_solution(module, a, result):
        calls = []

        def matvec(x):
            calls.append(x)
            result[...] = a @ x
            return result if module is linalg else result.copy()

        operator = module.LinearOperator(a.shape, matvec, dtype=float)
        return calls, getattr(module, name)(operator, vector())[0]

    calls, x = calls_and_solution(linalg, vk.asarray(matrix()), vk.empty(N, float))
    expected_calls, expected = calls_and_solution(reference, matrix(), np.empty(N))
    assert len(calls) == len(expected_calls)
    np.testing.assert_allclose(x, expected, atol=1e-11)


@pytest.mark.parametrize("name", [*SOLVERS, "lsqr"])
def test_replayed_steps_give_the_same_bits_as_steps_that_are_tested_one_by_one(name):
    n = 150
    line = scipy.sparse.diags_array([-1, 2.3, -1], offsets=[-1, 0, 1], shape=(n, n))
    a, b = sparse.csc_array(line), vk.asarray(random_array((n,), "float64"))
    a.data *= 2  # what the matrix derives from its values must then be part of each replay
    one_by_one = linalg.LinearOperator(a.shape, a.dot, a.T.dot, dtype=a.dtype)
    solve, replays = getattr(linalg, name), default_graph().replays
    options = {} if name == "lsqr" else {"rtol": 1e-14}
    x, *numbers = solve(a, b, **options)
    assert default_graph().replays > replays
    expected, *expected_numbers = solve(one_by_one, b, **options)
    assert (x.tolist(), numbers[:2]) == (expected.tolist(), expected_numbers[:2])


def test_matrices_need_few_reads():
    a, b = vk.asarray(np.diag(np.geomspace(1, 1e8, N))), vk.asarray(vector())
    with mock.patch.object(host, "download", wraps=host.download) as download:
        assert linalg.cg(a, b, rtol=0, maxiter=64)[1] == 64
    assert 0 < download.call_count <= 64 // 5


@pytest.mark.parametrize("name", SOLVERS)
def test_degenerate_systems(name):
    solve, identity, b = getattr(linalg, name), np.eye(N), vk.asarray(vector())
    x, info = solve(identity, 0 * b, x0=b)
    assert (info, x.any()) == (0, False)
    x, info = solve(identity, b, x0=b)
    assert (info, x.tolist()) == (0, b.tolist())
    assert not vk.shares_memory(x, b)
    x, info = solve(identity, b)  # the later steps divide zero by zero
    np.testing.assert_allclose(x, b, rtol=1e-14)
    assert info == 0
    assert solve(identity * np.nan, b)[1] > 0
    assert solve(np.zeros((0, 0)), np.zeros(0))[0].shape == (0,)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_squares_of_b_may_be_out_of_range(name, scale):
    x, info = getattr(linalg, name)(matrix(), vector() * scale, rtol=1e-10)
    assert info == 0
    np.testing.assert_allclose(
        np.asarray(x) / scale, np.linalg.solve(matrix(), vector()), atol=1e-7
    )


@pytest.mark.parametrize("name", SOLVERS)
def test_the_norm_of_b_may_be_infinite(name):
    solve, b = getattr(linalg, name), np.full(N, 1e308)
    x, info = solve(2 * np.eye(N), b)
    np.testing.assert_allclose(x, b / 2, rtol=1e-14)
    b[0] = np.inf
    assert (info, solve(2 * np.eye(N), b, maxiter=5)[1]) == (0, 5)


@pytest.mark.parametrize(("a_scale", "b_scale"), [(1, 1e8), (1e-30, 1)])
def test_minres_does_not_mistake_a_large_b_for_a_large_matrix(a_scale, b_scale):
    a, b = matrix() * a_scale, vector() * b_scale
    x, info = linalg.minres(a, b, rtol=1e-8)
    assert info == 0
    assert np.linalg.norm(a @ np.asarray(x) - b) < 1e-5 * np.linalg.norm(b)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_squares_of_singular_values_may_be_out_of_range(scale):
    values = linalg.svds(matrix() * scale, 2, return_singular_vectors=False)
    np.testing.assert_allclose(values / scale, np.linalg.svdvals(matrix())[1::-1], rtol=1e-12)


@pytest.mark.parametrize("form", [vk.asarray, sparse.csr_array])
def test_the_adjoint_follows_writes_to_its_matrix(form):
    a = form(np.complex64([[1j, 2], [0, 3]]))
    adjoint, x = linalg.aslinearoperator(a).H, np.complex64([1, 1j])
    assert (adjoint @ x).tolist() == [-1j, 2 + 3j]
    a *= 2
    assert (adjoint @ x).tolist() == [-2j, 4 + 6j]


def test_breakdowns_have_scipys_codes():
    a, b = np.roll(np.eye(N), 1, axis=0), np.eye(N)[0]
    assert linalg.bicgstab(a, b)[1] == reference.bicgstab(a, b)[1] == -11
    assert linalg.bicgstab(matrix(), 1e-20 * b)[1] == -10
    assert linalg.gmres(0 * a, b, maxiter=3)[1] == 3
    with pytest.raises(ValueError, match="indefinite preconditioner"):
        linalg.minres(matrix(), b, M=-np.eye(N))
    with pytest.raises(ValueError, match="non-symmetric matrix"):
        linalg.minres(a, b, check=True)


def test_minres_shifts_the_residual_of_its_guess_too():
    x, _ = linalg.minres(matrix(), vector(), x0=vector(seed=2), shift=2.9, rtol=1e-13)
    np.testing.assert_allclose(x, np.linalg.solve(matrix() - 2.9 * np.eye(N), vector()), atol=1e-8)


@given(
    form=FORMS,
    columns=st.sampled_from([N, 16]),
    damp=st.sampled_from([0, 0.5]),
    stop=st.sampled_from([{"atol": 1e-2, "btol": 1e-2}, {"iter_lim": 6}, {"conlim": 5}]),
    guessed=st.booleans(),
)
def test_lsqr(form, columns, damp, stop, guessed):
    a, x0 = matrix(hermitian=False)[:, :columns], vector(seed=2)[:columns] if guessed else None
    options = {"damp": damp, "x0": x0, "calc_var": True, **stop}
    expected = reference.lsqr(a, vector(), **options)
    for pair in zip(linalg.lsqr(form(a), vector(), **options), expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("b", [np.zeros(N), np.eye(N)[0]])
def test_lsqr_that_ends_at_once(b):
    for pair in zip(linalg.lsqr(np.eye(N), b), reference.lsqr(np.eye(N), b), strict=True):
        np.testing.assert_array_equal(*pair)


class ByVectors(linalg.LinearOperator):
    def __init__(self, a):
        super().__init__(a.dtype, a.shape)
        self.a = vk.asarray(a)

    def _matvec(self, x):
        return self.a @ x

    def _rmatvec(self, x):
        return self.a.conj().T @ x


@pytest.mark.parametrize("dtype", ["float64", pytest.param("complex128", marks=long)])
@pytest.mark.parametrize("form", [linalg.aslinearoperator, as_function, ByVectors])
def test_the_algebra_of_operators(form, dtype):
    a, x = matrix(dtype, hermitian=False), random_array((N, 2), dtype)
    operator, factor = form(a), 2 + 1j if dtype == "complex128" else 2
    pairs = [
        (operator.H, a.conj().T),
        (operator.T, a.T),
        (factor * operator - operator.T / 4, factor * a - a.T / 4),
        (operator**2 @ operator.H + operator**0, a @ a @ a.conj().T + np.eye(N)),
    ]
    for got, dense in pairs:
        assert got.dtype == dtype
        np.testing.assert_allclose(got @ x[:, 0], dense @ x[:, 0], atol=1e-12, strict=True)
        np.testing.assert_allclose(got.rmatmat(x), dense.conj().T @ x, atol=1e-12, strict=True)
        np.testing.assert_allclose(vk.asarray(x.T) @ got, x.T @ dense, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda a: a.matvec(np.ones(N + 1)), ValueError),
        (lambda a: a @ 2, ValueError),
        (lambda a: a**-1, ValueError),
        (
            lambda a: linalg.LinearOperator((N, N), lambda x: x, dtype=float).rmatvec(vector()),
            NotImplementedError,
        ),
        (
            lambda a: linalg.LinearOperator((N, N), lambda x: x[1:], dtype=float) @ vector(),
            ValueError,
        ),
        (lambda a: linalg.aslinearoperator("a"), TypeError),
        (lambda a: linalg.cg(a, np.ones(N + 1)), ValueError),
        (lambda a: linalg.cg(a, vector(), atol=-1), ValueError),
        (lambda a: linalg.cg(a, vector(), x0=vector("complex128")), TypeError),
        (lambda a: linalg.gmres(a, vector(), callback_type="y"), ValueError),
        (lambda a: linalg.eigsh(a, k=0), ValueError),
        (lambda a: linalg.eigsh(a, mode="cayley"), ValueError),
        (lambda a: linalg.eigsh(a, v0=np.zeros(N)), linalg.ArpackError),
        (lambda a: linalg.svds(a, k=N), ValueError),
        (lambda a: linalg.svds(a, solver="propack"), NotImplementedError),
        (lambda a: linalg.norm(matrix()), TypeError),
    ],
)
def test_errors(call, error):
    with pytest.raises(error):
        call(linalg.aslinearoperator(matrix()))


@long
def test_a_device_without_64_bit_types():
    run_script(
        """
        from vkarray.scipy.sparse import linalg
        a, b = vk.diag(vk.arange(1, 9)), vk.arange(1, 9)
        for solve in (linalg.cg, linalg.bicgstab, linalg.gmres, linalg.minres, linalg.lsqr):
            np.testing.assert_allclose(solve(a, b)[0], np.ones(8, "f4"), atol=1e-3, strict=True)
        np.testing.assert_allclose(linalg.eigsh(a, 2)[0], [7, 8], rtol=1e-5)
        np.testing.assert_allclose(linalg.svds(a, 2)[1], [7, 8], rtol=1e-5)
        """,
        VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0",
    )
