"""`eigsh`, `svds` and the sparse `norm`, against SciPy."""

import pickle

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg as reference

from tests.scipy.test_sparse_solvers import N, as_function, matrix
from tests.support.helpers import random_array
from vkarray.scipy import sparse
from vkarray.scipy.sparse import linalg

pytestmark = pytest.mark.needs("float64")
long = pytest.mark.long
DTYPES = ["float64", *(pytest.param(x, marks=long) for x in ("float32", "complex128"))]


def assert_eigenpairs(a, m, pairs, expected):
    (w, v), atol = map(np.asarray, pairs), 2000 * np.finfo(a.dtype).eps
    np.testing.assert_allclose(w, np.sort(expected), atol=atol, strict=True)
    np.testing.assert_allclose(a @ v, m @ v * w, atol=atol)
    gram = v.conj().T @ m @ v
    np.testing.assert_allclose(gram, np.diag(np.diag(gram)), atol=atol)
    return np.diag(gram)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("which", ["LM", "SM", "LA", "SA", "BE"])
def test_eigsh(which, dtype):
    a = matrix(dtype) - 3.3 * np.eye(N, dtype=dtype)
    spectrum = np.diag(np.linalg.eigvalsh(a))
    expected = reference.eigsh(spectrum, 3, which=which, return_eigenvectors=False, rng=0)
    lengths = assert_eigenpairs(a, np.eye(N), linalg.eigsh(a, 3, which=which), expected)
    np.testing.assert_allclose(lengths, 1, rtol=100 * np.finfo(dtype).eps)
    values = linalg.eigsh(a, 3, which=which, return_eigenvectors=False)
    np.testing.assert_allclose(values, expected, atol=2000 * np.finfo(dtype).eps)


@long
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, as_function])
@pytest.mark.parametrize("has_mass", [False, True])
@pytest.mark.parametrize(
    ("sigma", "mode"), [(None, "normal"), (0.5, "normal"), (0.5, "buckling"), (0.5, "cayley")]
)
def test_shifts_and_mass_matrices(form, has_mass, sigma, mode):
    a, m = matrix(), np.diag(np.linspace(1.5, 1, N)) if has_mass else None
    expected, _ = reference.eigsh(a, 2, m, sigma, mode=mode, rng=0)
    pairs = linalg.eigsh(form(a), 2, m if m is None else form(m), sigma, mode=mode)
    assert_eigenpairs(a, np.eye(N) if m is None else m, pairs, expected)


@long
@pytest.mark.parametrize(("which", "sigma", "first"), [("LM", -1e-8, 0), ("LA", 1e-11, 1)])
def test_a_shift_next_to_an_eigenvalue_leaves_the_others_accurate(which, sigma, first):
    weights = abs(matrix())
    laplacian = np.diag(weights.sum(axis=0)) - weights
    pairs = linalg.eigsh(laplacian, 3, sigma=sigma, which=which)
    assert_eigenpairs(laplacian, np.eye(N), pairs, np.linalg.eigvalsh(laplacian)[first:][:3])


@pytest.mark.parametrize("diagonal", [np.zeros(N), np.ones(N), np.arange(N) % 3.0])
def test_invariant_subspaces(diagonal):
    a = np.diag(diagonal)
    lengths = assert_eigenpairs(a, np.eye(N), linalg.eigsh(a, 3), np.sort(diagonal)[-3:])
    np.testing.assert_allclose(lengths, 1, rtol=1e-14)


def test_no_convergence_keeps_the_pairs_that_did():
    a = np.diag([*np.linspace(1, 2, N - 1), 1e6])
    with pytest.raises(linalg.ArpackNoConvergence, match="1/3") as caught:
        linalg.eigsh(a, 3, ncv=6, maxiter=1)
    error = pickle.loads(pickle.dumps(caught.value))
    np.testing.assert_allclose(error.eigenvalues, [1e6])
    assert error.eigenvectors.shape == (N, 1)


@long
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(40, 25), (25, 40)])
@pytest.mark.parametrize("which", ["LM", "SM"])
def test_svds(shape, which, dtype):
    a, atol = random_array(shape, dtype), 2000 * np.finfo(dtype).eps
    u, s, vh = map(np.asarray, linalg.svds(sparse.csr_array(a), 3, which=which))
    ascending = np.linalg.svdvals(a)[::-1]
    expected = ascending[-3:] if which == "LM" else ascending[:3]
    np.testing.assert_allclose(s, expected, atol=atol, strict=True)
    np.testing.assert_allclose(a @ vh.conj().T, u * s, atol=atol)
    np.testing.assert_allclose(u.conj().T @ a, s[:, None] * vh, atol=atol)
    assert linalg.svds(a, 3, return_singular_vectors="u")[2] is None


@long
@pytest.mark.parametrize(
    ("ord", "axis"),
    [(x, None) for x in (None, 2, 1, -1, np.inf, -np.inf)]
    + [(x, axis) for x in (None, 0, 1, 3, -1, np.inf, -np.inf) for axis in (0, -1)],
)
def test_norm(ord, axis):
    a = scipy.sparse.coo_array(([1.0, 2, -4, 5, 6], ([0, 0, 0, 0, 2], [0, 0, 1, 2, 2])), (4, 3))
    with np.errstate(divide="ignore"):
        expected = np.linalg.norm(a.toarray(), ord, axis)
    expected = expected.astype(int) if ord == 0 else expected  # as in SciPy
    np.testing.assert_allclose(linalg.norm(sparse.coo_array(a), ord, axis), expected, strict=True)
