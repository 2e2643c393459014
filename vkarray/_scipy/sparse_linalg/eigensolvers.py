"""`eigsh` and `svds`: a few eigenvalues or singular values of a large matrix."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import require_choice
from vkarray._core import dtypes
from vkarray._core.callers import user_stacklevel
from vkarray._core.dtypes import DType
from vkarray._runtime.device import default_device
from vkarray._scipy.linalg.arguments import adjoint
from vkarray._scipy.linalg.spectral import eigh
from vkarray._scipy.sparse_linalg.arnoldi import Arnoldi
from vkarray._scipy.sparse_linalg.inverse import shifted_inverse
from vkarray._scipy.sparse_linalg.iteration import steps_ahead
from vkarray._scipy.sparse_linalg.lanczos import ArpackNoConvergence, Lanczos
from vkarray._scipy.sparse_linalg.operands import is_any_sparse
from vkarray._scipy.sparse_linalg.operators import LinearOperator, aslinearoperator
from vkarray._scipy.sparse_linalg.system import as_vector
from vkarray._scipy.sparse_linalg.vectors import cast_vector, multiply, safe_unit, working_dtype
from vkarray._tensor.tensor import VkTensor

__all__ = ["eigsh", "svds"]

# For each mode: the problem's eigenvalue, given one of the transformed operator and the shift.
_RESTORE: dict[str, Callable[[NDArray[Any], float], NDArray[Any]]] = {
    "normal": lambda theta, sigma: sigma + 1 / theta,
    "buckling": lambda theta, sigma: sigma * theta / (theta - 1),
    "cayley": lambda theta, sigma: sigma * (theta + 1) / (theta - 1),
}


def _count(op: str, name: str, value: Any, low: int, high: float = math.inf) -> int:
    if int(value) != value or not low <= value <= high:
        raise ValueError(f"{op}: {name} must be an integer from {low} to {high}, not {value!r}")
    return int(value)


def _transformed(
    A: LinearOperator,
    M: LinearOperator | None,
    sigma: float | None,
    mode: str,
    inverse: Any,
    dtype: DType,
) -> tuple[LinearOperator, LinearOperator | None]:
    """The operator to iterate with, and the matrix of the inner product that makes it Hermitian."""
    inverse = None if inverse is None else aslinearoperator(inverse)
    if sigma is None:
        return (A if M is None else (inverse or shifted_inverse(M, None, 0, dtype)) @ A), M
    inverse = inverse or shifted_inverse(A, M, sigma, dtype)
    if mode == "buckling":
        return inverse @ A, A
    if mode == "cayley":
        return inverse @ (A + sigma * (M or A**0)), M
    return (inverse if M is None else inverse @ M), M


def eigsh(
    A: Any,
    k: int = 6,
    M: Any = None,
    sigma: float | None = None,
    which: str = "LM",
    v0: TensorLike | None = None,
    ncv: int | None = None,
    maxiter: int | None = None,
    tol: float = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """`k` eigenvalues w of a Hermitian `A`, ascending, and eigenvectors v: `A @ v == w * M @ v`.

    `which` picks the largest or smallest in magnitude ("LM", "SM") or in value ("LA", "SA"), or
    both ends ("BE"). With `sigma` it applies to `1 / (w - sigma)`, so "LM" finds those nearest to
    `sigma`. `Minv` and `OPinv` may give the inverses of `M` and of `A - sigma * M`. Without vectors
    or `sigma`, the most wanted value comes last, as in SciPy. `ArpackNoConvergence` is raised after
    `maxiter` restarts of a basis of `ncv` vectors. `rng=None` is a fixed seed.

    >>> a = vk.diag(vk.arange(10.0))
    >>> print(vk.scipy.sparse.linalg.eigsh(a, k=2)[0].round(3))
    [8. 9.]
    """
    operator, mass = aslinearoperator(A), None if M is None else aslinearoperator(M)
    n = operator.shape[0]
    for name, each in (("A", operator), ("M", mass)):
        if each is not None and each.shape != (n, n):
            raise ValueError(f"eigsh: {name} has shape {each.shape}, but must have {(n, n)}")
    require_choice("eigsh", "which", which, ("LM", "SM", "LA", "SA", "BE"))
    require_choice("eigsh", "mode", mode, ("normal",) if sigma is None else tuple(_RESTORE))
    if OPinv is not None and sigma is None:
        raise ValueError("eigsh: OPinv needs sigma")
    if Minv is not None and (sigma is not None or M is None):
        raise ValueError("eigsh: Minv needs M, and cannot be used with sigma")
    if (k := _count("eigsh", "k", k, 1)) >= n:
        return _all_eigenpairs(A, M, k, return_eigenvectors)

    device = operator._device or (v0.device if isinstance(v0, VkTensor) else default_device())
    dtype = working_dtype(device, operator.dtype, (mass or operator).dtype)
    sigma = None if sigma is None else float(sigma)
    transformed, metric = _transformed(
        operator, mass, sigma, mode, Minv if sigma is None else OPinv, dtype
    )
    ncv = min(max(2 * k + 1, 20) if ncv is None else _count("eigsh", "ncv", ncv, k + 1), n)
    maxiter = 10 * n if maxiter is None else _count("eigsh", "maxiter", maxiter, 1)
    if v0 is not None:
        v0 = cast_vector("eigsh", "v0", as_vector("eigsh", "v0", v0, operator, n), dtype)
    basis = vk.empty((ncv + 1, n), dtype, device=device, storage="buffer")
    arnoldi = Arnoldi(
        basis,
        partial(multiply, "eigsh", transformed),
        steps_ahead(basis[0], transformed, metric),
        None if metric is None else partial(multiply, "eigsh", metric),
    )
    generator = vk.random.default_rng(0 if rng is None else rng)
    lanczos = Lanczos(arnoldi, generator, is_inverse=sigma is not None)
    values, coordinates = lanczos.run(v0, k, which, float(tol), maxiter)

    values = values if sigma is None else _RESTORE[mode](values, sigma)
    is_sorted = return_eigenvectors or sigma is not None or which == "BE"
    order = np.argsort(values) if is_sorted else np.arange(len(values))[::-1]
    w = vk.asarray(values[order].astype(dtypes.real_part(dtype)), device=device)
    if len(w) == k and not return_eigenvectors:
        return w
    v = lanczos.vectors(coordinates[:, order]).T
    if len(w) < k:
        message = f"eigsh: No convergence ({maxiter} iterations, {len(w)}/{k} eigenvectors)"
        raise ArpackNoConvergence(message, w, v)
    return w, v


def _all_eigenpairs(A: Any, M: Any, k: int, return_eigenvectors: bool) -> Any:
    message = f"eigsh: k >= N (k is {k}, and A has shape {A.shape}), which needs scipy.linalg.eigh"
    warnings.warn(message, RuntimeWarning, stacklevel=user_stacklevel())
    if any(is_any_sparse(x) or hasattr(x, "matvec") for x in (A, M)):
        raise TypeError(f"{message} and dense matrices")
    return eigh(A, M, eigvals_only=not return_eigenvectors)


def _gram(tall: LinearOperator, wide: LinearOperator) -> LinearOperator:
    """`wide @ tall`, scaled if its squares of the singular values could leave the dtype's range."""
    device = tall._device or default_device()
    dtype = working_dtype(device, tall.dtype)
    probe = vk.random.default_rng(0).standard_normal(tall.shape[1], dtype=np.float32)
    image = tall.matvec(vk.asarray(probe, dtype, device=device) / math.sqrt(probe.size))
    unit = safe_unit(float(vk.linalg.vector_norm(image)), dtype)
    if unit != 1:
        factor = dtypes.real_part(dtype).type(1 / unit)
        wide, tall = wide * factor, tall * factor
    gram: LinearOperator = wide @ tall
    return gram


def svds(
    A: Any,
    k: int = 6,
    ncv: int | None = None,
    tol: float = 0,
    which: str = "LM",
    v0: TensorLike | None = None,
    maxiter: int | None = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: Any = None,
    options: dict[str, Any] | None = None,
    *,
    random_state: Any = None,
) -> Any:
    """The `k` largest ("LM") or smallest ("SM") singular values s, ascending, as `(u, s, vh)`.

    It calls `eigsh` on the product of `A` and its adjoint, so `k` must be below `min(A.shape)`.
    `return_singular_vectors` is False for s alone, or "u" or "vh" to get `None` for the other.
    Only the solver "arpack" is supported. `random_state` is the old name of `rng`.

    >>> a = vk.eye(8, 5) * vk.arange(5.0)
    >>> print(vk.scipy.sparse.linalg.svds(a, k=2, return_singular_vectors=False).round(3))
    [3. 4.]
    """
    require_choice("svds", "solver", str(solver).lower(), ("arpack", "lobpcg", "propack"))
    if solver.lower() != "arpack" or options:
        raise NotImplementedError(f"svds: takes solver='arpack' and no options, not {solver!r}")
    if rng is not None and random_state is not None:
        raise TypeError("svds: give rng or random_state, not both")
    operator, which = aslinearoperator(A), str(which).upper()
    size = min(operator.shape)
    k = _count("svds", "k", k, 1, size - 1)
    ncv = None if ncv is None else _count("svds", "ncv", ncv, k + 1, size - 1)
    maxiter = None if maxiter is None else _count("svds", "maxiter", maxiter, 1)
    require_choice("svds", "which", which, ("LM", "SM"))
    if not 0 <= tol < math.inf:
        raise ValueError(f"svds: tol must be finite and at least 0, not {tol}")
    if return_singular_vectors not in {True, False, "u", "vh"}:
        raise ValueError(
            "svds: return_singular_vectors must be True, False, 'u' or 'vh', "
            f"not {return_singular_vectors!r}"
        )
    v0 = None if v0 is None else as_tensor("svds", v0, operator._device)
    if v0 is not None and (v0.shape != (size,) or v0.dtype.kind not in "fc"):
        raise ValueError(f"svds: v0 must be {size} floats, not {v0.dtype} of shape {v0.shape}")

    is_wide = operator.shape[0] < operator.shape[1]
    tall, wide = (operator.H, operator) if is_wide else (operator, operator.H)
    _, vectors = eigsh(
        _gram(tall, wide), k, which=which, v0=v0, ncv=ncv, maxiter=maxiter, tol=tol**2,
        rng=random_state if rng is None else rng,
    )  # fmt: skip
    # The eigenvalues are squares, which have lost the small values' digits. This SVD has them.
    vectors = vk.linalg.qr(vectors).Q
    image = cast_vector("svds", "a product with A", tall.matmat(vectors), vectors.dtype)
    if not return_singular_vectors:
        return vk.linalg.svdvals(image)[::-1].copy()
    left, s, rotation = vk.linalg.svd(image, full_matrices=False)
    left, right = left[:, ::-1].copy(), vectors @ adjoint(rotation[::-1])
    u, v = (right, left) if is_wide else (left, right)
    return (
        None if return_singular_vectors == "vh" else u,
        s[::-1].copy(),
        None if return_singular_vectors == "u" else adjoint(v),
    )
