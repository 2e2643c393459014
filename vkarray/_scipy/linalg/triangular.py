"""Triangular solves, and the LU and Cholesky factorisations that lead to them."""

from __future__ import annotations

import math
import warnings
from functools import partial
from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.linalg.solvers import run_and_wait
from vkarray._api.operands import as_viewable_buffer, prefix_errors
from vkarray._core import dtypes, shapes
from vkarray._core.callers import user_stacklevel
from vkarray._scipy.linalg.arguments import (
    LinAlgError,
    LinAlgWarning,
    adjoint,
    as_columns,
    as_matrices,
    diagonal_mask,
    lapack_operands,
    require_finite,
    require_square,
    shaped_like,
)
from vkarray._tensor.ops import list_ops, ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cho_factor", "cho_solve", "cholesky", "lu", "lu_factor", "lu_solve", "solve_triangular"]


def substitute(
    a: VkTensor, b: VkTensor, *, lower: bool, unit: bool = False, checks: bool = False
) -> VkTensor:
    """Solve with one triangle of `a`, for the matrices `b`.

    With `checks` it waits, and a zero on the diagonal raises. Without, that gives NaN.
    """
    if lower:  # reversing the order of the equations and the unknowns gives an upper triangle
        a, b = a[..., ::-1, ::-1], b[..., ::-1, :]
    a = vk.triu(a)
    if unit:
        a = vk.where(diagonal_mask(a), 1, a)
    elif not checks:
        a = vk.where(diagonal_mask(a) & (a == 0), math.nan, a)
    solve = partial(run_and_wait, "solve") if checks else ops.solve
    try:
        x: VkTensor = solve(a, b, triangular=True)
    except LinAlgError as error:  # its message may count the rows in the reversed order
        error.args = ("singular matrix: the triangle has a zero on its diagonal",)
        raise
    return x[..., ::-1, :].copy() if lower else x


def _transposed(op: str, a: VkTensor, trans: int | str) -> tuple[VkTensor, bool]:
    """`a`, its transpose or its conjugate transpose, and whether it is one of the last two."""
    if trans in (0, "N"):
        return a, False
    if trans in (1, "T", 2, "C"):
        return (a.mT if trans in (1, "T") else adjoint(a)), True
    raise ValueError(f"{op}: trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")


@prefix_errors
def solve_triangular(
    a: TensorLike,
    b: TensorLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> VkTensor:
    """The x with `a @ x == b`, using only the upper or the `lower` triangle of `a`.

    `trans` is 1 or "T" to solve with the transpose, and 2 or "C" with the conjugate transpose.
    `unit_diagonal` takes the diagonal to be ones. Without it, the call waits for the device, and
    raises `LinAlgError` if the diagonal has a zero. Batch axes broadcast.

    >>> print(vk.scipy.linalg.solve_triangular([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0]))
    [1. 2.]
    """
    op = "solve_triangular"
    a, b = lapack_operands(op, a, b, check_finite=check_finite)
    require_square(op, a)
    a, is_transposed = _transposed(op, a, trans)
    lower, unit = bool(lower) != is_transposed, bool(unit_diagonal)
    return shaped_like(
        b, substitute(a, as_columns(op, a, b), lower=lower, unit=unit, checks=not unit)
    )


def lu_factor(
    a: TensorLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[VkTensor, VkTensor]:
    """The LU factorisation with partial pivoting, packed as `(lu, piv)` for `lu_solve`.

    `lu` has U, and L below the diagonal. Step i swapped row i with row `piv[i]`, as in LAPACK. The
    call waits for the device, and gives a `LinAlgWarning` if U has a zero on its diagonal.

    >>> factors = vk.scipy.linalg.lu_factor([[1.0, 2.0], [4.0, 4.0]])
    >>> print(vk.scipy.linalg.lu_solve(factors, [5.0, 12.0]))
    [1. 2.]
    """
    factors, pivots = list_ops._lu_factor(as_matrices("lu_factor", a, check_finite))
    is_zero = vk.linalg.diagonal(factors) == 0
    if is_zero.any():
        number = int(is_zero.argmax()) % is_zero.shape[-1] + 1
        message = f"lu_factor: Diagonal number {number} is exactly zero. Singular matrix."
        warnings.warn(message, LinAlgWarning, stacklevel=user_stacklevel())
    return factors, pivots


def _take_rows(x: VkTensor, rows: VkTensor) -> VkTensor:
    """The `rows` of each matrix. Batch axes broadcast."""
    rank = max(x.ndim, rows.ndim + 1)
    x, rows = (each[(None,) * (rank - each.ndim)] for each in (x, rows[..., None]))
    return vk.take_along_axis(x, rows, axis=-2)


def lu(
    a: TensorLike,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[VkTensor, ...]:
    """A permutation matrix P, a unit lower triangle L and an upper one U, with `P @ L @ U == a`.

    `permute_l` gives `(P @ L, U)`. `p_indices` gives P as row numbers, with `L[P] @ U == a`. The
    matrices may be rectangular or singular.

    >>> p, l, u = vk.scipy.linalg.lu([[1.0, 2.0], [4.0, 4.0]], p_indices=True)
    >>> p.tolist(), l.tolist(), u.tolist()
    ([1, 0], [[1.0, 0.0], [0.25, 1.0]], [[4.0, 4.0], [0.0, 1.0]])
    """
    a = as_matrices("lu", a, check_finite)
    factors, pivots = list_ops._lu_factor(a)
    steps = pivots.shape[-1]
    left, upper = factors[..., :steps], vk.triu(factors[..., :steps, :])
    lower = vk.where(diagonal_mask(left), 1, vk.tril(left))
    rows = a.shape[-2] if a.size else 0  # as in SciPy
    order = ops._pivots_to_permutation(pivots, rows=rows, inverse=False)
    if permute_l:
        return _take_rows(lower, order) if a.size else lower, upper
    if p_indices:
        return order, lower, upper
    matrix = order[..., None] == vk.arange(rows, dtype=order.dtype, device=a.device)
    return matrix.astype(dtypes.real_part(a.dtype)), lower, upper


def lu_solve(
    lu_and_piv: tuple[TensorLike, TensorLike],
    b: TensorLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> VkTensor:
    """The x with `a @ x == b`, given `lu_factor(a)`. A singular matrix gives NaN.

    `trans` is 1 to solve with the transpose, and 2 with the conjugate transpose. A pivot that is
    out of bounds raises `IndexError` at the next read.
    """
    op, (factors, pivots) = "lu_solve", lu_and_piv
    factors, b = lapack_operands(op, factors, b, check_finite=False)
    if check_finite:
        require_finite(op, b)
    require_square(op, factors)
    pivots, n = as_tensor(op, pivots, b.device), factors.shape[-1]
    if pivots.shape[-1:] != (n,):
        raise ValueError(f"{op}: shapes of lu {factors.shape} and piv {pivots.shape} do not match")
    if n:
        dtypes.require_kind(op, "piv", pivots.dtype, "iu")
    if pivots.itemsize > 4:  # so that a huge one does not wrap into range
        pivots = vk.clip(pivots, -1, n)
    factors, is_transposed = _transposed(op, factors, trans)
    x = as_columns(op, factors, b)
    shapes.broadcast(op, pivots.shape[:-1], x.shape[:-2])
    order = ops._pivots_to_permutation(pivots, rows=n, inverse=not is_transposed)
    x = x if is_transposed else _take_rows(x, order)
    x = substitute(factors, x, lower=True, unit=not is_transposed)
    x = substitute(factors, x, lower=False, unit=is_transposed)
    return shaped_like(b, _take_rows(x, order) if is_transposed else x)


def _cholesky(op: str, value: TensorLike, lower: bool, check_finite: bool) -> VkTensor:
    a = vk.atleast_2d(*lapack_operands(op, value, check_finite=check_finite))
    require_square(op, a)
    return vk.linalg.cholesky(a, upper=not lower)


def cholesky(
    a: TensorLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> VkTensor:
    """The upper triangular U with `conj(U).T @ U == a`; with `lower`, its conjugate transpose.

    Unlike NumPy's, the default is the upper factor. Only that triangle of `a` is used. The call
    waits for the device, and raises `LinAlgError` if a matrix is not positive definite.
    """
    return _cholesky("cholesky", a, lower, check_finite)


@prefix_errors
def cho_factor(
    a: TensorLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[VkTensor, bool]:
    """`cholesky`, packed as `(c, lower)` for `cho_solve`. The other triangle of c is zero.

    >>> factor = vk.scipy.linalg.cho_factor([[4.0, 2.0], [2.0, 2.0]])
    >>> print(vk.scipy.linalg.cho_solve(factor, [8.0, 6.0]).round(3))
    [1. 2.]
    """
    return _cholesky("cho_factor", a, lower, check_finite), lower


def solve_cholesky(factor: VkTensor, b: VkTensor, lower: bool) -> VkTensor:
    factor = as_viewable_buffer(factor)
    left, right = (factor, adjoint(factor)) if lower else (adjoint(factor), factor)
    return substitute(right, substitute(left, b, lower=True), lower=False)


def cho_solve(
    c_and_lower: tuple[TensorLike, Any],
    b: TensorLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> VkTensor:
    """The x with `a @ x == b`, given `cho_factor(a)`. A zero on the factor's diagonal gives NaN."""
    factor, lower = c_and_lower
    factor, b = lapack_operands("cho_solve", factor, b, check_finite=check_finite)
    require_square("cho_solve", factor)
    is_lower = np.asarray(lower, bool)  # SciPy's `cho_factor` gives one for each matrix
    if is_lower.any() != is_lower.all():
        raise ValueError(f"cho_solve: lower must be the same for all matrices, not {lower}")
    x = solve_cholesky(factor, as_columns("cho_solve", factor, b), bool(is_lower.all()))
    return shaped_like(b, x)
