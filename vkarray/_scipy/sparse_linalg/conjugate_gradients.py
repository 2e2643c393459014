"""`cg` and `bicgstab`. Their scalars stay on the device, and are read only to test for the end."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._scipy.sparse_linalg.iteration import Recurrence, Step
from vkarray._scipy.sparse_linalg.system import Callback, System
from vkarray._scipy.sparse_linalg.vectors import inner
from vkarray._tensor.tensor import VkTensor

__all__ = ["bicgstab", "cg"]

# SciPy's codes for a breakdown of `bicgstab`.
_RHO_BREAKDOWN, _OMEGA_BREAKDOWN = -10, -11
_MAX_EXITS = 7  # in one step


class _Exit(NamedTuple):
    """The method returns `x` and `info` if the magnitude of a scalar is below `threshold`."""

    x: VkTensor
    threshold: float
    info: int = 0
    ends_step: bool = False  # whether `x` is a new iterate


# The iterate, the residual, and whatever else a step leaves for the next.
_State: TypeAlias = tuple[VkTensor, ...]


def _run(
    system: System,
    step: Callable[[System, float, _State], Step[_Exit, _State]],
    converged: float,
    maxiter: int,
    callback: Callback,
) -> tuple[VkTensor, int]:
    if not system.b_norm:
        return vk.zeros_like(system.b), 0
    x, done = system.x0, 0
    recurrence = Recurrence(partial(step, system, converged), x, system.steps_ahead, _MAX_EXITS)
    for test, (scalar,) in recurrence.run((x, system.first_residual()), range(maxiter)):
        x, done = test.x, done + test.ends_step
        if test.ends_step and callback is not None:
            callback(system.unscaled(x))
        if done == maxiter:  # SciPy does not test the last iterate
            break
        if abs(scalar) < test.threshold:
            return system.unscaled(x), test.info
        if math.isnan(abs(scalar)):
            return system.failure(maxiter)
    return system.unscaled(x), maxiter


def _converged(system: System, rtol: float, atol: float) -> float:
    """The threshold for the square of the residual's norm. A residual of 0 always passes."""
    tolerance = system.tolerance(rtol, atol)
    return max(tolerance * tolerance, math.ulp(0))


def _cg(system: System, converged: float, state: _State) -> Step[_Exit, _State]:
    x, r, *previous = state
    square = previous.pop() if previous else inner(r, r)
    if not previous:
        yield _Exit(x, converged), [square]
    p = system.precondition(r)
    rho = square if system.M is None else inner(r, p)
    if previous:
        previous_p, previous_rho = previous
        p = p + (rho / previous_rho) * previous_p
    q = system.times(p)
    alpha = rho / inner(p, q)
    x, r = x + alpha * p, r - alpha * q
    square = inner(r, r)
    yield _Exit(x, converged, ends_step=True), [square]
    return x, r, p, rho, square


def cg(
    A: Any,
    b: TensorLike,
    x0: TensorLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
) -> tuple[VkTensor, int]:
    """Solve `A @ x == b` by conjugate gradients, for a Hermitian positive definite `A`.

    Returns x and a code: 0 once the residual's norm is below `max(rtol * norm(b), atol)`, or else
    `maxiter`, which defaults to 10 N. `A` and the preconditioner `M`, which approximates its
    inverse, are dense or sparse matrices or `LinearOperator`s. `x0="Mb"` starts from `M @ b`.
    `callback(x)` gets each iterate. A NaN ends the iteration at once, with the code `maxiter`.

    >>> a = vk.asarray([[4.0, 1.0], [1.0, 3.0]])
    >>> x, info = vk.scipy.sparse.linalg.cg(a, vk.asarray([6.0, 7.0]))
    >>> print(x.round(3), info)
    [1. 2.] 0
    """
    system = System("cg", A, b, x0, M, callback)
    return _run(system, _cg, _converged(system, rtol, atol), system.limit(maxiter), callback)


def _bicgstab(system: System, converged: float, state: _State) -> Step[_Exit, _State]:
    x, r, *previous = state
    shadow, p, rho = previous or (r, r, inner(r, r))
    negligible = system.eps**2
    if not previous:
        yield _Exit(x, converged), [rho]
        yield _Exit(x, negligible, _RHO_BREAKDOWN), [rho]

    direction = system.precondition(p)
    v = system.times(direction)
    projection = inner(shadow, v)
    yield _Exit(x, math.ulp(0), _OMEGA_BREAKDOWN), [projection]
    alpha = rho / projection
    x, r = x + alpha * direction, r - alpha * v
    yield _Exit(x, converged), [inner(r, r)]

    direction = system.precondition(r)
    t = system.times(direction)
    omega = inner(t, r) / inner(t, t)
    x, r = x + omega * direction, r - omega * t
    previous_rho, rho = rho, inner(shadow, r)
    yield _Exit(x, converged, ends_step=True), [inner(r, r)]
    yield _Exit(x, negligible, _RHO_BREAKDOWN), [rho]
    yield _Exit(x, negligible, _OMEGA_BREAKDOWN), [omega]
    return x, r, shadow, r + (rho / previous_rho * (alpha / omega)) * (p - omega * v), rho


def bicgstab(
    A: Any,
    b: TensorLike,
    x0: TensorLike | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
) -> tuple[VkTensor, int]:
    """Solve `A @ x == b` by stabilised biconjugate gradients, for any square `A`.

    The arguments and results are those of `cg`. The code is -10 or -11 if the method breaks down.
    """
    system = System("bicgstab", A, b, x0, M, callback)
    return _run(system, _bicgstab, _converged(system, rtol, atol), system.limit(maxiter), callback)
