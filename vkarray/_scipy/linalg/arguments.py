"""Checks and converts the operands of `vkarray.scipy.linalg` as SciPy does.

SciPy's `overwrite_a` and `overwrite_b` only permit it to reuse an operand. These functions accept
them, and never change an operand.
"""

from __future__ import annotations

from typing import Any

from numpy.linalg import LinAlgError

import vkarray as vk
from vkarray._api.arguments import as_tensors
from vkarray._api.operands import as_viewable_buffer, cast_to
from vkarray._core import dtypes, shapes
from vkarray._tensor.tensor import VkTensor

__all__ = ["LinAlgError", "LinAlgWarning"]


class LinAlgWarning(RuntimeWarning):
    """A matrix is singular or ill-conditioned, so a result may be far from accurate."""


def require_finite(op: str, *tensors: VkTensor) -> None:
    # Start all the tests before the first read, so that there is only one wait.
    tests = [(x, vk.isfinite(x).all()) for x in tensors if x.dtype.kind in "fc"]
    for x, is_finite in tests:
        if not is_finite:
            raise ValueError(f"{op}: array (shape {x.shape}) must not contain infs or NaNs")


def lapack_operands(
    op: str, *values: Any, check_finite: bool, integers_as_double: bool = False
) -> list[VkTensor]:
    """The values as Buffers of the smallest of LAPACK's four dtypes that holds them all.

    Bools and integers of up to 16 bits fit in float32, but some functions give them float64.
    """
    tensors = as_tensors(op, *values)
    if check_finite:
        require_finite(op, *tensors)
    given = [x.dtype for x in tensors]
    widens = integers_as_double and all(dtype.kind in "biu" for dtype in given)
    dtype = dtypes.promote_kinds([*given, dtypes.FLOAT64 if widens else dtypes.FLOAT32])
    return [as_viewable_buffer(cast_to(x, dtype)) for x in tensors]


def require_matrices(op: str, a: VkTensor) -> None:
    if a.ndim < 2:
        raise ValueError(f"{op}: expected a matrix or a stack of them, not shape {a.shape}")


def require_square(op: str, a: VkTensor) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"{op}: expected square matrices, not shape {a.shape}")


def as_matrices(op: str, value: Any, check_finite: bool) -> VkTensor:
    (a,) = lapack_operands(op, value, check_finite=check_finite)
    require_matrices(op, a)
    return a


def as_columns(op: str, a: VkTensor, b: VkTensor) -> VkTensor:
    """The right-hand sides `b` as matrices, broadcast to the batch axes of the solution."""
    columns = b[:, None] if b.ndim == 1 else b
    if not b.ndim or columns.shape[-2] != a.shape[-2]:
        raise ValueError(f"{op}: shapes of a {a.shape} and b {b.shape} are incompatible")
    batch = shapes.broadcast(op, a.shape[:-2], columns.shape[:-2])
    return vk.broadcast_to(columns, (*batch, *columns.shape[-2:]))


def shaped_like(b: VkTensor, solution: VkTensor) -> VkTensor:
    """The `solution` for `as_columns(b)`, without the axis that was added if `b` is a vector."""
    return solution[..., 0] if b.ndim == 1 else solution


def adjoint(x: VkTensor) -> VkTensor:
    return (x.conj() if x.dtype.kind == "c" else x).mT


def band(a: VkTensor, lowest: int | None, highest: int | None) -> VkTensor:
    """The diagonals `lowest` to `highest` of each matrix, with zeros elsewhere."""
    a = a if lowest is None else vk.triu(a, lowest)
    return a if highest is None else vk.tril(a, highest)


def mirrored(a: VkTensor, lower: bool, *, hermitian: bool = True) -> VkTensor:
    """The Hermitian or symmetric matrices that have the `lower` or the upper triangle of `a`."""
    strict = vk.tril(a, -1, storage="buffer") if lower else vk.triu(a, 1, storage="buffer")
    if hermitian:
        return strict + adjoint(strict) + band(a.real, 0, 0)
    return strict + strict.mT + band(a, 0, 0)


def diagonal_mask(a: VkTensor) -> VkTensor:
    return vk.eye(a.shape[-2], a.shape[-1], dtype=bool, device=a.device)
