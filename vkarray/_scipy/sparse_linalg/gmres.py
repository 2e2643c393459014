"""Restarted GMRES. The basis is on the device, and its small Hessenberg matrix on the host."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._api.operands import require_choice
from vkarray._core import shapes
from vkarray._core.callers import user_stacklevel
from vkarray._scipy.sparse_linalg.arnoldi import Arnoldi
from vkarray._scipy.sparse_linalg.system import Callback, System
from vkarray._tensor.tensor import VkTensor

__all__ = ["gmres"]


class _LeastSquares:
    """Minimises |H y - norm * e1| for a growing Hessenberg matrix H, by Givens rotations."""

    def __init__(self, norm: float) -> None:
        self.rhs: list[Any] = [norm]
        self.columns: list[list[Any]] = []  # of the triangular factor
        self.rotations: list[tuple[Any, Any]] = []

    def add(self, column: list[Any]) -> float:
        """Append a column to H, and return the norm of the new residual."""
        for i, (c, s) in enumerate(self.rotations):
            top, bottom = column[i : i + 2]
            column[i : i + 2] = c.conjugate() * top + s * bottom, c * bottom - s * top
        *above, top, bottom = column
        length = math.hypot(abs(top), bottom.real)
        if not length:  # the matrix is singular, and this column adds nothing
            return float(abs(self.rhs[-1]))
        c, s = top / length, bottom.real / length
        self.rotations.append((c, s))
        self.columns.append([*above, length])
        self.rhs[-1:] = c.conjugate() * self.rhs[-1], -s * self.rhs[-1]
        return float(abs(self.rhs[-1]))

    def solution(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        y = np.array(self.rhs[:-1], np.result_type(dtype, float))
        with np.errstate(all="ignore"):
            for i, (*above, diagonal) in reversed(list(enumerate(self.columns))):
                y[i] /= diagonal
                y[:i] -= y[i] * np.array(above)
            return y.astype(dtype)


def _norm(x: VkTensor) -> float:
    return float(vk.linalg.vector_norm(x))


def gmres(
    A: Any,
    b: TensorLike,
    x0: TensorLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
    callback_type: str | None = None,
) -> tuple[VkTensor, int]:
    """Solve `A @ x == b` by the generalised minimal residual method, for any square `A`.

    The arguments and results are those of `cg`, but `maxiter` counts cycles of `restart` steps, 20
    by default. With `callback_type="x"`, `callback` gets the iterate after each cycle. With
    "pr_norm" it gets the relative norm of the preconditioned residual after each step. "legacy"
    does that too, and makes `maxiter` count steps.

    >>> a = vk.asarray([[0.0, 1.0], [2.0, 1.0]])
    >>> x, info = vk.scipy.sparse.linalg.gmres(a, vk.asarray([2.0, 4.0]))
    >>> print(x.round(3), info)
    [1. 2.] 0
    """
    require_choice("gmres", "callback_type", callback_type, (None, "x", "pr_norm", "legacy"))
    if callback is not None and callback_type is None:
        message = "gmres: give callback_type with a callback; its default, 'legacy', will change"
        warnings.warn(message, DeprecationWarning, stacklevel=user_stacklevel())
    on_cycle, on_step = (callback, None) if callback_type == "x" else (None, callback)
    system = System("gmres", A, b, x0, M, on_step)
    tolerance, maxiter = system.tolerance(rtol, atol), system.limit(maxiter)
    restart = 20 if restart is None else shapes.as_int("gmres", "restart", restart)
    if restart < 1:
        raise ValueError(f"gmres: restart must be at least 1, not {restart}")
    if not system.b_norm:
        return vk.zeros_like(system.b), 0
    steps_left = maxiter if on_step is not None and callback_type != "pr_norm" else math.inf

    x, r = system.x0, system.first_residual()
    residual = _norm(r)
    # A cycle sees only the preconditioned residual, so its target is adapted to the true one.
    target, caution = _norm(system.precondition(system.b)) * min(1, tolerance / system.b_norm), 1.0
    shape = (min(restart, system.size) + 1, system.size)
    basis = vk.empty(shape, x.dtype, device=x.device, storage="buffer")
    arnoldi = Arnoldi(basis, lambda v: system.precondition(system.times(v)), system.steps_ahead)
    for _ in range(0 if residual <= tolerance else maxiter):
        z = system.precondition(r)
        estimate, is_invariant = residual if system.M is None else _norm(z), False
        basis[0], problem = z / estimate, _LeastSquares(estimate)
        for column in arnoldi.columns(0):
            if is_invariant := abs(column[-1]) <= system.eps * math.hypot(*map(abs, column)):
                column[-1] = 0.0
            estimate, steps_left = problem.add(column), steps_left - 1
            if on_step is not None:
                on_step(np.float64(estimate / system.b_norm))
            if estimate <= target or is_invariant or not steps_left:
                break
        y = vk.asarray(problem.solution(x.dtype), device=x.device)
        x = x + y @ basis[: len(y)]
        r = system.b - system.times(x)
        residual = _norm(r)
        if on_cycle is not None:
            on_cycle(system.unscaled(x))
        if not residual > tolerance or is_invariant or not steps_left:
            break
        caution = max(system.eps, caution / 4) if estimate <= target else min(1, caution * 1.5)
        target = estimate * min(caution, tolerance / residual)
    return system.unscaled(x), 0 if residual <= tolerance else maxiter
