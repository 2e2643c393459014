"""The arguments that the solvers of square systems share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import flatten
from vkarray._core import shapes
from vkarray._scipy.sparse_linalg.iteration import steps_ahead
from vkarray._scipy.sparse_linalg.operators import LinearOperator, aslinearoperator
from vkarray._scipy.sparse_linalg.vectors import cast_vector, multiply, safe_unit, working_dtype
from vkarray._tensor.tensor import VkTensor

Callback: TypeAlias = Callable[[Any], object] | None


def as_vector(op: str, name: str, value: Any, A: LinearOperator, size: int) -> VkTensor:
    x = as_tensor(op, value, A._device)
    if x.shape not in ((size,), (size, 1)):
        raise ValueError(f"{op}: shapes of A {A.shape} and {name} {x.shape} are incompatible")
    return flatten(x)


class System:
    """`A @ x == b`, with a preconditioner and a first guess, in one dtype.

    If the squares of `b` could overflow or underflow, it is divided by `unit`, a power of two.
    `b`, `b_norm` and the iterates are all in that unit, and `unscaled` converts back.
    """

    def __init__(
        self, op: str, A: Any, b: TensorLike, x0: Any, M: Any, callback: Callback = None
    ) -> None:
        self.op, self.A = op, aslinearoperator(A)
        self.size, columns = self.A.shape
        if self.size != columns:
            raise ValueError(f"{op}: expected a square matrix, not shape {self.A.shape}")
        if M is None and hasattr(A, "psolve"):
            M = LinearOperator(self.A.shape, A.psolve, dtype=self.A.dtype)
        self.M = None if M is None else aslinearoperator(M)
        if self.M is not None and self.M.shape != self.A.shape:
            raise ValueError(f"{op}: A has shape {self.A.shape}, but M has {self.M.shape}")

        b = as_vector(op, "b", b, self.A, self.size)
        dtype = working_dtype(b.device, self.A.dtype, b.dtype)
        self.b = b = cast_vector(op, "b", b, dtype)
        self.eps, self.b_norm = float(np.finfo(dtype).eps), float(vk.linalg.vector_norm(b))
        self.unit = safe_unit(self.b_norm, dtype)
        if self.unit != 1:
            self.b = b / self.unit
            self.b_norm = float(vk.linalg.vector_norm(self.b))
        if math.isinf(self.b_norm):  # any residual would meet an infinite tolerance
            self.b_norm = math.nan
        self.steps_ahead = steps_ahead(b, self.A, self.M, watched=callback is not None)

        self._starts_at_zero = x0 is None
        if x0 is None:
            self.x0 = vk.zeros_like(self.b)
        elif not isinstance(x0, str):
            guess = as_vector(op, "x0", x0, self.A, self.size)
            self.x0 = cast_vector(op, "x0", guess, dtype) / self.unit
        elif x0 == "Mb":
            self.x0 = self.precondition(self.b).copy()
        else:
            raise ValueError(f"{op}: x0 must be a vector or 'Mb', not {x0!r}")

    def times(self, x: VkTensor) -> VkTensor:
        return multiply(self.op, self.A, x)

    def precondition(self, x: VkTensor) -> VkTensor:
        return multiply(self.op, self.M, x)

    def first_residual(self) -> VkTensor:
        return self.b if self._starts_at_zero else self.b - self.times(self.x0)

    def unscaled(self, x: VkTensor) -> VkTensor:
        return x if self.unit == 1 else x * self.unit

    def tolerance(self, rtol: float, atol: float) -> float:
        """The residual's norm at which to stop."""
        if atol is None or isinstance(atol, str) or atol < 0:
            raise ValueError(f"{self.op}: atol must be a number of at least 0, not {atol!r}")
        return max(float(atol) / self.unit, float(rtol) * self.b_norm)

    def limit(self, maxiter: int | None, per_unknown: int = 10) -> int:
        """The argument `maxiter`, or its default."""
        if maxiter is None:
            return per_unknown * self.size
        return shapes.as_int(self.op, "maxiter", maxiter)

    def failure(self, maxiter: int) -> tuple[VkTensor, int]:
        """What the remaining steps would lead to, once a step has given NaN."""
        return vk.full_like(self.b, math.nan), maxiter
