"""Linear systems, inverses, least squares, determinants and norms."""

from __future__ import annotations

import warnings

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_scalar, prefix_errors, require_choice
from vkarray._api.statistics.reduction_calls import AxesLike
from vkarray._core.callers import user_stacklevel
from vkarray._scipy.linalg.arguments import (
    LinAlgError,
    LinAlgWarning,
    adjoint,
    as_columns,
    as_matrices,
    band,
    lapack_operands,
    mirrored,
    require_finite,
    require_matrices,
    require_square,
    shaped_like,
)
from vkarray._scipy.linalg.triangular import solve_cholesky, substitute
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["det", "inv", "lstsq", "norm", "pinv", "pinvh", "solve"]

# The values of `assume_a` that mean a band, with its lowest and highest diagonals.
_BANDS = {
    None: (None, None),
    "general": (None, None),
    "gen": (None, None),
    "banded": (None, None),
    "diagonal": (0, 0),
    "tridiagonal": (-1, 1),
    "upper triangular": (0, None),
    "lower triangular": (None, 0),
}
_POSITIVE, _SYMMETRIC = ("pos", "positive definite"), ("sym", "symmetric")
_STRUCTURES = (*_BANDS, *_POSITIVE, *_SYMMETRIC, "her", "hermitian")
# `solve` estimates the norm of the inverse from this many extra right-hand sides.
_PROBES = 2


def _assumed(op: str, a: VkTensor, assume_a: str | None, lower: bool) -> VkTensor:
    """The whole matrices that `a` stands for."""
    require_choice(op, "assume_a", assume_a, _STRUCTURES)
    if assume_a in _BANDS:
        return band(a, *_BANDS[assume_a])
    return mirrored(a, lower, hermitian=assume_a not in _SYMMETRIC)


def _solve(a: VkTensor, b: VkTensor, assume_a: str | None) -> VkTensor:
    if assume_a in _POSITIVE:
        return solve_cholesky(vk.linalg.cholesky(a), b, lower=True)
    if assume_a in ("diagonal", "upper triangular", "lower triangular"):
        return substitute(a, b, lower=assume_a == "lower triangular", checks=True)
    return vk.linalg.solve(a, b)


def _warn_if_ill_conditioned(op: str, condition: VkTensor) -> None:
    worst = float(vk.where(vk.isnan(condition), 0, condition).max(initial=0))
    if worst * float(np.finfo(condition.dtype).eps) > 1:
        message = f"{op}: An ill-conditioned matrix detected: rcond is at most {1 / worst:.3g}"
        warnings.warn(message, LinAlgWarning, stacklevel=user_stacklevel())


@prefix_errors
def solve(
    a: TensorLike,
    b: TensorLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> VkTensor:
    """The x with `a @ x == b`, or with `a.T @ x == b` if `transposed`. Batch axes broadcast.

    `assume_a` names a structure, such as "pos", "sym", "her" or "upper triangular". Only that part
    of `a` is then used: for the first three, the upper or the `lower` triangle. The call waits for
    the device. A singular matrix raises `LinAlgError`, and one whose estimated condition number
    exceeds 1 / eps gives a `LinAlgWarning`.

    >>> print(vk.scipy.linalg.solve([[4.0, 2.0], [0.0, 2.0]], [8.0, 6.0], assume_a="pos").round(3))
    [1. 2.]
    """
    a, b = lapack_operands("solve", a, b, check_finite=check_finite, integers_as_double=True)
    a, b = vk.atleast_2d(a), vk.atleast_1d(b)
    require_square("solve", a)
    a = _assumed("solve", a, assume_a, lower)
    if transposed:
        a = a.mT
        opposite = {"upper triangular": "lower triangular", "lower triangular": "upper triangular"}
        assume_a = opposite.get(assume_a or "", assume_a)
    if a.size == 1:  # SciPy divides a `b` of any shape
        if not a.item():
            raise LinAlgError("solve: Singular matrix (its only element is zero)")
        return shaped_like(b, (b[:, None] if b.ndim == 1 else b) / a)
    columns = as_columns("solve", a, b)
    if not columns.size:
        return shaped_like(b, columns.copy())
    # The solutions for random columns of at most 1 bound the inverse's norm from below.
    samples = np.random.default_rng(0).uniform(-1, 1, (a.shape[-1], _PROBES)).astype(a.dtype)
    probes = vk.broadcast_to(as_tensor("solve", samples, a.device), (*columns.shape[:-1], _PROBES))
    x = _solve(a, vk.concatenate([columns, probes], axis=-1), assume_a)
    inverse_norm = abs(x[..., -_PROBES:]).max(axis=(-2, -1))
    _warn_if_ill_conditioned("solve", vk.linalg.matrix_norm(a, ord=np.inf) * inverse_norm)
    return shaped_like(b, x[..., :-_PROBES]).copy()


@prefix_errors
def inv(
    a: TensorLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> VkTensor:
    """The inverse of each matrix. It waits, raises, warns and takes `assume_a` as `solve` does."""
    a = as_matrices("inv", a, check_finite)
    require_square("inv", a)
    a = _assumed("inv", a, assume_a, lower)
    identity = vk.eye(a.shape[-1], dtype=a.dtype, device=a.device, storage="buffer")
    inverse = _solve(a, identity, assume_a)
    norms = [vk.linalg.matrix_norm(x, ord=1) for x in (a, inverse)]
    _warn_if_ill_conditioned("inv", norms[0] * norms[1])
    return inverse


def det(a: TensorLike, overwrite_a: bool = False, check_finite: bool = True) -> VkTensor:
    """The determinant of each matrix, in 64 bits whatever its dtype. An empty matrix gives 1."""
    a = as_matrices("det", a, check_finite)
    require_square("det", a)
    return as_scalar(ops.det(a, wide=True))


def norm(
    a: TensorLike,
    ord: float | str | None = None,
    axis: AxesLike = None,
    keepdims: bool = False,
    check_finite: bool = True,
) -> VkTensor:
    """`vkarray.linalg.norm`, which by default first checks that `a` is finite."""
    a = as_tensor("norm", a)
    if check_finite:
        require_finite("norm", a)
    return vk.linalg.norm(a, ord, axis, keepdims)


def _largest(values: VkTensor) -> VkTensor:
    return abs(values).max(axis=-1, keepdims=True, initial=0)


def _divide_rows(x: VkTensor, divisors: VkTensor, is_zero: VkTensor) -> VkTensor:
    return vk.where(is_zero[..., None], 0, x / divisors[..., None])


def lstsq(
    a: TensorLike,
    b: TensorLike,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[VkTensor, VkTensor, VkTensor, VkTensor | None]:
    """Solve `a @ x = b` by least squares. Returns x, the residues, a's rank and singular values.

    x has the minimum norm. Singular values of at most `cond` times the largest count as zero; it
    defaults to eps. The residues are sums of squares. They are empty unless a matrix is tall and
    has full rank, and NaN for the other matrices of such a stack. Every driver uses the SVD, but
    "gelsy" returns no residues or singular values. The call waits for the device.
    """
    require_choice("lstsq", "lapack_driver", lapack_driver, (None, "gelsd", "gelss", "gelsy"))
    a, b = lapack_operands("lstsq", a, b, check_finite=check_finite)
    require_matrices("lstsq", a)
    columns, (m, n) = as_columns("lstsq", a, b), a.shape[-2:]
    u, sigmas, vh = vk.linalg.svd(a, full_matrices=False)
    sigmas = vk.broadcast_to(sigmas, (*columns.shape[:-2], min(m, n))).copy()
    if cond is None or not 0 < cond < 1:  # as in LAPACK
        cond = float(np.finfo(a.dtype).eps)
    is_zero = sigmas <= float(cond) * _largest(sigmas)
    x = adjoint(vh) @ _divide_rows(adjoint(u) @ columns, sigmas, is_zero)
    rank = vk.count_nonzero(~is_zero, axis=-1)
    if lapack_driver != "gelsy" and m > n and (rank == n).any():
        squares = (abs(columns - a @ x) ** 2).sum(axis=-2)
        residues = as_scalar(shaped_like(b, vk.where((rank == n)[..., None], squares, np.nan)))
    else:
        residues = vk.empty((*rank.shape, 0), x.dtype, device=a.device)
    return shaped_like(b, x), residues, rank, None if lapack_driver == "gelsy" else sigmas


def _pseudo_inverse(
    op: str,
    decomposition: tuple[VkTensor, VkTensor, VkTensor],
    atol: float | None,
    rtol: float | None,
    return_rank: bool,
) -> VkTensor | tuple[VkTensor, VkTensor]:
    u, values, vh = decomposition
    if rtol is None:
        rtol = max(u.shape[-2], vh.shape[-1]) * float(np.finfo(u.dtype).eps)
    if (atol or 0) < 0 or rtol < 0:
        raise ValueError(f"{op}: atol and rtol must not be negative, but are {atol} and {rtol}")
    is_zero = abs(values) <= float(atol or 0) + float(rtol) * _largest(values)
    inverse = adjoint(_divide_rows(vh, values, is_zero)) @ adjoint(u)
    return (inverse, vk.count_nonzero(~is_zero, axis=-1)) if return_rank else inverse


def pinv(
    a: TensorLike,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> VkTensor | tuple[VkTensor, VkTensor]:
    """The Moore-Penrose pseudo-inverse of each matrix, and its rank with `return_rank`.

    Singular values of at most `atol` plus `rtol` times the largest count as zero. The defaults are
    0, and max(M, N) times eps.
    """
    decomposition = vk.linalg.svd(as_matrices("pinv", a, check_finite), full_matrices=False)
    return _pseudo_inverse("pinv", decomposition, atol, rtol, return_rank)


def pinvh(
    a: TensorLike,
    atol: float | None = None,
    rtol: float | None = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> VkTensor | tuple[VkTensor, VkTensor]:
    """`pinv` of Hermitian matrices, using only the `lower` or the upper triangle."""
    a = as_matrices("pinvh", a, check_finite)
    require_square("pinvh", a)
    values, vectors = vk.linalg.eigh(a, "L" if lower else "U")
    return _pseudo_inverse("pinvh", (vectors, values, adjoint(vectors)), atol, rtol, return_rank)
