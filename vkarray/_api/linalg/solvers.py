"""Linear solves, inverses, determinants and matrix powers, based on LU and Cholesky."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.array_creation.matrices import eye
from vkarray._api.linalg.arguments import (
    LinAlgError,
    as_inexact,
    as_square_matrices,
    require_square,
)
from vkarray._api.operands import flatten, move_axes_last, prefix_errors, with_shape
from vkarray._core import shapes
from vkarray._core.concurrency import collector_paused
from vkarray._core.shapes import ShapeLike
from vkarray._graph import recording
from vkarray._runtime.device import context
from vkarray._storage.kinds import Storage
from vkarray._tensor import views
from vkarray._tensor.ops import list_ops, ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cholesky", "det", "inv", "matrix_power", "slogdet", "solve", "tensorinv", "tensorsolve"]


class SlogdetResult(NamedTuple):
    sign: VkTensor
    logabsdet: VkTensor


def run_and_wait(op: str, *operands: VkTensor, **attrs: Any) -> VkTensor:
    """Run an operator and wait, so that its device-side errors are raised here, in this thread."""
    if recording.current():
        raise RuntimeError(
            f"capture: {op} reads from the device whether to raise LinAlgError, "
            "which a replay could not repeat"
        )
    device_context = context(operands[0].device)
    # Pause garbage collection, since a host read in a finalizer would consume the error.
    with device_context.stream.lock, collector_paused():
        result: VkTensor = getattr(ops, op)(*operands, **attrs)
        device_context.synchronize()
    return result


def cholesky(x: TensorLike, /, *, upper: bool = False) -> VkTensor:
    """The lower triangular L with `L @ conj(L).mT == x`; with `upper`, its conjugate transpose.

    Only that triangle of `x` is used, and only the real part of the diagonal. The call waits for
    the device, and raises `LinAlgError` if a matrix is not positive definite. NaN gives NaN.
    """
    return run_and_wait("cholesky", as_square_matrices("cholesky", x), upper=bool(upper))


def solve(a: TensorLike, b: TensorLike) -> VkTensor:
    """The x with `a @ x == b`. `b` is one vector, or matrices whose other axes broadcast with `a`.

    The call waits for the device, and raises `LinAlgError` if a pivot is exactly zero. As in NumPy,
    rounding can hide that a matrix is singular; the solution is then huge. NaN gives NaN.

    >>> a = vk.asarray([[2.0, 1.0], [0.0, 4.0]])
    >>> print(vk.linalg.solve(a, vk.asarray([4.0, 8.0])).round(3))
    [1. 2.]
    """
    a, b = as_inexact("solve", a, b)
    require_square("solve", a, "a")
    return run_and_wait("solve", a, b)


def inv(a: TensorLike) -> VkTensor:
    """The inverse of each matrix. Like `solve`, it waits, and raises `LinAlgError` if singular.

    >>> print(vk.linalg.inv(vk.asarray([[2.0, 1.0], [1.0, 1.0]])).round(3))
    [[ 1. -1.]
     [-1.  2.]]
    """
    return run_and_wait("inv", as_square_matrices("inv", a))


@prefix_errors
def tensorsolve(a: TensorLike, b: TensorLike, axes: ShapeLike | None = None) -> VkTensor:
    """The x with `tensordot(a, x, x.ndim) == b`, once `axes` of `a` have been moved to its end."""
    a, b = as_inexact("tensorsolve", a, b)
    if axes is not None:
        a = move_axes_last(a, shapes.as_axes("tensorsolve", axes, a.ndim))
    solution_shape = a.shape[b.ndim - a.ndim :]
    unknowns = math.prod(solution_shape)
    if a.size != unknowns**2:
        raise LinAlgError(f"tensorsolve: shapes {a.shape} and {b.shape} make no square system")
    return with_shape(solve(with_shape(a, (unknowns, unknowns)), flatten(b)), solution_shape)


@prefix_errors
def tensorinv(a: TensorLike, ind: SupportsIndex = 2) -> VkTensor:
    """The inverse for `tensordot(result, a, ind)`. The first `ind` axes of `a` go to the end."""
    a, split = as_tensor("tensorinv", a), shapes.as_int("tensorinv", "ind", ind)
    if split <= 0:
        raise ValueError(f"tensorinv: ind is {split}, but must be positive")
    row_shape, column_shape = a.shape[:split], a.shape[split:]
    return with_shape(
        inv(with_shape(a, (math.prod(row_shape), math.prod(column_shape)))),
        column_shape + row_shape,
    )


def det(a: TensorLike) -> VkTensor:
    """The determinant of each matrix: 0 if a pivot is zero, and 1 for an empty matrix.

    It overflows or underflows only if its final value does. `slogdet` never does.
    """
    return ops.det(as_square_matrices("det", a))


def slogdet(a: TensorLike) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its absolute value.

    A complex determinant has a sign of absolute value 1. A singular matrix gives 0 and `-inf`.
    """
    return SlogdetResult(*list_ops.slogdet(as_square_matrices("slogdet", a)))


def matrix_power(a: TensorLike, n: SupportsIndex) -> VkTensor:
    """Each matrix multiplied by itself `n` times, by repeated squaring. The result is new.

    Integers stay integers and wrap, unless `n` is negative: that is a power of `inv(a)`.
    """
    x, exponent = as_tensor("matrix_power", a), shapes.as_int("matrix_power", "n", n)
    require_square("matrix_power", x, "a")
    if exponent == 0:
        identity = eye(x.shape[-1], dtype=x.dtype, device=x.device, storage=Storage.BUFFER)
        return ops.copy(views.broadcast_to("matrix_power", identity, x.shape), storage=x.storage)
    if exponent == 1:
        return ops.copy(x)
    if exponent < 0:
        x, exponent = inv(x), -exponent
    result = x
    # The exponent's bits, from the most significant down, without the leading 1.
    for bit in f"{exponent:b}"[1:]:
        result = ops.matmul(result, result)
        if bit == "1":
            result = ops.matmul(result, x)
    return result
