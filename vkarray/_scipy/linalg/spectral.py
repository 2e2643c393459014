"""QR factorisation, eigenvalues, singular values and the subspaces that they give.

A `driver` is checked as in SciPy, but selects nothing: each decomposition has one algorithm here.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._api.operands import prefix_errors, require_choice
from vkarray._scipy.linalg.arguments import (
    adjoint,
    as_matrices,
    lapack_operands,
    mirrored,
    require_square,
)
from vkarray._scipy.linalg.triangular import substitute
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "eig", "eigh", "eigvals", "eigvalsh", "null_space", "orth", "polar", "qr", "svd", "svdvals",
]  # fmt: skip


def qr(
    a: TensorLike,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> tuple[Any, ...]:
    """Q with orthonormal columns and an upper triangular R whose product is `a`.

    Unlike NumPy's, Q is square by default; "economic" gives it min(M, N) columns. "r" gives `(R,)`,
    and "raw" gives `((reflectors, tau), R)`. `pivoting` is not supported. `lwork`, the size of
    LAPACK's workspace, has no effect on a result.
    """
    require_choice("qr", "mode", mode, ("full", "qr", "r", "economic", "raw"))
    if pivoting:
        raise NotImplementedError("qr: pivoting=True is not supported; svd also reveals the rank")
    a = as_matrices("qr", a, check_finite)
    if lwork is not None and lwork != -1 and lwork < a.shape[-1]:
        raise ValueError(f"qr: lwork is {lwork}, but must be at least {a.shape[-1]}")
    if mode not in ("r", "raw"):
        return tuple(vk.linalg.qr(a, "reduced" if mode == "economic" else "complete"))
    transposed, tau = vk.linalg.qr(a, "raw")
    packed = transposed.mT
    if mode == "r":
        return (vk.triu(packed),)
    return (packed, tau), vk.triu(packed[..., : tau.shape[-1], :])


def _same_for_all(op: str, what: str, counts: VkTensor) -> int:
    """The one value of `counts`, which decides the shape of a result for the whole stack."""
    found = np.unique(counts.to_numpy()).tolist()
    if len(found) > 1:
        raise ValueError(f"{op}: the matrices of a stack must have the same {what}, not {found}")
    return int(found[0]) if found else 0


def _standard_form(a: VkTensor, factor: VkTensor, kind: int) -> VkTensor:
    """The Hermitian matrix with a generalised problem's eigenvalues. `factor` is b's lower one."""
    if kind == 1:
        return substitute(factor, adjoint(substitute(factor, a, lower=True)), lower=True)
    return adjoint(factor) @ a @ factor


def _check_subsets(
    n: int, by_index: Sequence[int] | None, by_value: Sequence[float] | None
) -> None:
    if by_index is not None and by_value is not None:
        raise ValueError("give subset_by_index or subset_by_value, not both")
    if by_index is not None and n:
        first, last = map(int, by_index)
        if not 0 <= first <= last < n:
            raise ValueError(f"subset_by_index must be ordered and in [0, {n - 1}], not {by_index}")
    if by_value is not None:
        low, high = by_value
        if not low < high:
            raise ValueError(f"subset_by_value must have low < high, not {by_value}")


@prefix_errors
def eigh(
    a: TensorLike,
    b: TensorLike | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """The eigenvalues w of Hermitian matrices, ascending, and the eigenvectors v as columns.

    With a positive definite `b`, `type` 1 solves `a @ v = w * b @ v`, 2 `a @ b @ v = w * v`, and 3
    `b @ a @ v = w * v`. Only the `lower` or the upper triangles are used. `subset_by_index` is an
    inclusive range, and `subset_by_value` the interval (low, high]; a subset saves no work. A
    vector's sign or phase is arbitrary.

    >>> a, b = [[2.0, 1.0], [1.0, 2.0]], [[2.0, 0.0], [0.0, 2.0]]
    >>> print(vk.scipy.linalg.eigh(a, b, eigvals_only=True).round(3))
    [0.5 1.5]
    """
    a, *others = lapack_operands("eigh", a, *([] if b is None else [b]), check_finite=check_finite)
    require_square("eigh", a)
    _check_subsets(a.shape[-1], subset_by_index, subset_by_value)
    is_subset = subset_by_index is not None or subset_by_value is not None
    drivers = ("gvx", "gv", "gvd") if others else ("evr", "evx", "ev", "evd")
    require_choice("eigh", "driver", driver, (None, *(drivers[:-2] if is_subset else drivers)))
    if others:
        if others[0].shape[-2:] != a.shape[-2:]:
            raise ValueError(f"a has shape {a.shape}, but b has {others[0].shape}")
        if type not in (1, 2, 3):
            raise ValueError(f"type must be 1, 2 or 3, not {type!r}")
        factor = vk.linalg.cholesky(others[0] if lower else adjoint(others[0]))
        a = _standard_form(mirrored(a, lower), factor, type)

    triangle = "L" if lower else "U"
    w, v = (vk.linalg.eigvalsh(a, triangle), None) if eigvals_only else vk.linalg.eigh(a, triangle)
    if subset_by_index is not None:
        first, last = map(int, subset_by_index)
        w, v = w[..., first : last + 1], v if v is None else v[..., first : last + 1]
    elif subset_by_value is not None:
        start, stop = (vk.count_nonzero(w <= float(x), axis=-1) for x in subset_by_value)
        count = _same_for_all("eigh", "number of eigenvalues in the subset", stop - start)
        chosen = start[..., None] + vk.arange(count, device=a.device)
        w = vk.take_along_axis(w, chosen, axis=-1)
        v = v if v is None else vk.take_along_axis(v, chosen[..., None, :], axis=-1)
    if v is None:
        return w
    if others:
        v = factor @ v if type == 3 else substitute(adjoint(factor), v, lower=False)
    return w, v


@prefix_errors
def eigvalsh(
    a: TensorLike,
    b: TensorLike | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
) -> Any:
    """The eigenvalues that `eigh` gives."""
    return eigh(
        a, b, lower=lower, eigvals_only=True, type=type, check_finite=check_finite,
        subset_by_index=subset_by_index, subset_by_value=subset_by_value, driver=driver,
    )  # fmt: skip


def eig(
    a: TensorLike,
    b: TensorLike | None = None,
    left: bool = False,
    right: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """The complex eigenvalues and the right eigenvectors of any square matrices.

    Like `vkarray.linalg.eig`, it computes on the host. The vectors are real if the matrices and all
    their eigenvalues are. `b` and `left` are not supported.
    """
    if b is not None or left:
        raise NotImplementedError("eig: b and left=True are not supported; eigh takes a b")
    a = as_matrices("eig", a, check_finite)
    require_square("eig", a)
    w, v = vk.linalg.eig(a) if right else (vk.linalg.eigvals(a), None)
    if v is not None and a.dtype.kind == "f" and not w.imag.any():
        v = v.real.copy()
    if homogeneous_eigvals:
        w = vk.stack([w, vk.ones_like(w)], axis=-2)
    return w if v is None else (w, v)


def eigvals(
    a: TensorLike,
    b: TensorLike | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    homogeneous_eigvals: bool = False,
) -> Any:
    """The eigenvalues that `eig` gives, computed on the host. `b` is not supported."""
    return eig(
        a, b, right=False, check_finite=check_finite, homogeneous_eigvals=homogeneous_eigvals
    )


def svd(
    a: TensorLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    """U, the singular values in descending order, and Vh, as `vkarray.linalg.svd` gives them."""
    require_choice("svd", "lapack_driver", lapack_driver, ("gesdd", "gesvd"))
    return vk.linalg.svd(as_matrices("svd", a, check_finite), full_matrices, compute_uv)


def svdvals(a: TensorLike, overwrite_a: bool = False, check_finite: bool = True) -> VkTensor:
    """The singular values of each matrix, in descending order."""
    return vk.linalg.svdvals(as_matrices("svdvals", a, check_finite))


def _rank(op: str, a: VkTensor, sigmas: VkTensor, rcond: float | None) -> int:
    if rcond is None:
        rcond = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
    if vk.isnan(sigmas).any():
        raise ValueError(f"{op}: array (shape {a.shape}) must not contain infs or NaNs")
    return _same_for_all(op, "rank", (sigmas > sigmas[..., :1] * float(rcond)).sum(axis=-1))


def orth(A: TensorLike, rcond: float | None = None) -> VkTensor:
    """An orthonormal basis of the range of `A`, as columns. The call waits for the device.

    Singular values of at most `rcond` times the largest count as zero. It defaults to max(M, N)
    times eps. The matrices of a stack must have the same rank.
    """
    a = as_matrices("orth", A, check_finite=False)
    u, sigmas, _ = vk.linalg.svd(a, full_matrices=False)
    return u[..., : _rank("orth", a, sigmas, rcond)]


def null_space(
    A: TensorLike,
    rcond: float | None = None,
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> VkTensor:
    """An orthonormal basis of the null space of `A`, as columns. `rcond` is as for `orth`.

    >>> print(abs(vk.scipy.linalg.null_space([[3.0, 4.0]])).round(3).T)
    [[0.8 0.6]]
    """
    require_choice("null_space", "lapack_driver", lapack_driver, ("gesdd", "gesvd"))
    a = as_matrices("null_space", A, check_finite)
    _, sigmas, vh = vk.linalg.svd(a, full_matrices=a.shape[-2] < a.shape[-1])
    return adjoint(vh[..., _rank("null_space", a, sigmas, rcond) :, :])


def polar(a: TensorLike, side: str = "right") -> tuple[VkTensor, VkTensor]:
    """U with orthonormal rows or columns, and a positive semidefinite P, with `U @ P == a`.

    With `side="left"`, `P @ U == a`.
    """
    require_choice("polar", "side", side, ("right", "left"))
    u, sigmas, vh = vk.linalg.svd(as_matrices("polar", a, check_finite=True), full_matrices=False)
    vectors = adjoint(vh) if side == "right" else u
    return u @ vh, (vectors * sigmas[..., None, :]) @ adjoint(vectors)
