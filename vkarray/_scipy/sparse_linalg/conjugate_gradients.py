"""`cg` and `bicgstab`. Their scalars stay on the device, and are read only to test for the end."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._scipy.sparse_linalg.iteration import Steps, inner, read_ahead
from vkarray._scipy.sparse_linalg.system import Callback, System
from vkarray._tensor.tensor import VkTensor

__all__ = ["bicgstab", "cg"]

# SciPy's codes for a breakdown of `bicgstab`.
_RHO_BREAKDOWN, _OMEGA_BREAKDOWN = -10, -11


class _Exit(NamedTuple):
    """The method returns `x` and `info` if the magnitude of a scalar is below `threshold`."""

    x: VkTensor
    threshold: float
    info: int = 0
    ends_step: bool = False  # whether `x` is a new iterate


def _run(
    system: System, exits: Steps[_Exit], maxiter: int, callback: Callback
) -> tuple[VkTensor, int]:
    if not system.b_norm:
        return vk.zeros_like(system.b), 0
    x, done = system.x0, 0
    if maxiter > 0:
        exits = _first_steps(exits, maxiter)
        for test, (scalar,) in read_ahead(exits, system.b, system.steps_ahead):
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


def _first_steps(exits: Steps[_Exit], count: int) -> Iterator[Any]:
    for test, scalars in exits:
        yield test, scalars
        count -= test.ends_step
        if not count:
            return


def _converged(system: System, rtol: float, atol: float) -> float:
    """The threshold for the square of the residual's norm. A residual of 0 always passes."""
    tolerance = system.tolerance(rtol, atol)
    return max(tolerance * tolerance, math.ulp(0))


def _cg(system: System, converged: float) -> Steps[_Exit]:
    x, r = system.x0, system.first_residual()
    square = inner(r, r)
    yield _Exit(x, converged), [square]
    p = previous_rho = None
    while True:
        z = system.precondition(r)
        rho = square if system.M is None else inner(r, z)
        p = z if p is None or previous_rho is None else z + (rho / previous_rho) * p
        q = system.times(p)
        alpha = rho / inner(p, q)
        x, r, previous_rho = x + alpha * p, r - alpha * q, rho
        square = inner(r, r)
        del q, z, alpha  # a result that has no name need not be stored
        yield _Exit(x, converged, ends_step=True), [square]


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
    exits = _cg(system, _converged(system, rtol, atol))
    return _run(system, exits, system.limit(maxiter), callback)


def _bicgstab(system: System, converged: float) -> Steps[_Exit]:
    x, r = system.x0, system.first_residual()
    shadow = p = r
    negligible, rho = system.eps**2, inner(r, r)
    yield _Exit(x, converged), [rho]
    yield _Exit(x, negligible, _RHO_BREAKDOWN), [rho]
    while True:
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
        p = r + (rho / previous_rho * (alpha / omega)) * (p - omega * v)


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
    exits = _bicgstab(system, _converged(system, rtol, atol))
    return _run(system, exits, system.limit(maxiter), callback)
