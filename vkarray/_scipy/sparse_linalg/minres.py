"""MINRES (Paige and Saunders, 1975).

The Lanczos process runs ahead on the device. The host turns its coefficients into plane rotations,
which give the step along each search direction.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._scipy.sparse_linalg.iteration import Readings, Recurrence, Reports, Step, read_ahead
from vkarray._scipy.sparse_linalg.system import Callback, System
from vkarray._scipy.sparse_linalg.vectors import inner, real_inner
from vkarray._tensor.tensor import VkTensor

__all__ = ["minres"]

# SciPy's estimate of the norm of A includes the first beta, which is the norm of b. A large b then
# passes the stopping test at once, so that term is limited to this multiple of the true ones.
_MAX_FIRST_BETA = 64


class _Iterate(NamedTuple):
    x: VkTensor
    beta_squared: float
    residual: float
    normal_residual: float  # |A r| / |r|
    a_norm: float
    condition: float


def _lanczos(system: System, shift: float, state: tuple[Any, ...]) -> Step[VkTensor, Any]:
    """Report a Lanczos vector, its diagonal element, and the square of the one below that."""
    r, z, beta, previous = state  # `previous` is the last r, divided by its beta
    v = z / beta
    unit = v if system.M is None else r / beta
    r = system.times(v) - shift * v if shift else system.times(v)
    if previous is not None:
        r = r - beta * previous
    alpha = real_inner(v, r)
    r = r - alpha * unit
    z = system.precondition(r)
    square = real_inner(r, z)
    beta = vk.sqrt(square)
    yield v, [alpha, square]
    return r, z, beta, unit


def _iterates(system: System, lanczos: Readings[VkTensor], beta: float) -> Reports[_Iterate]:
    """Each iterate with its estimates, and the square of its norm."""
    x = system.x0
    w = previous_w = vk.zeros_like(x)
    c, s, residual = -1.0, 0.0, beta
    delta_bar = epsilon = a_norm = max_gamma = 0.0
    min_gamma = math.inf
    for v, numbers in lanczos:
        alpha, square = (each.real for each in numbers)
        previous_beta, beta = beta, math.sqrt(abs(square))
        if not a_norm:
            previous_beta = min(previous_beta, _MAX_FIRST_BETA * (math.hypot(alpha, beta) or 1))
        a_norm = math.hypot(a_norm, alpha, previous_beta, beta)
        # Apply the last rotation to the new column, and find the one that clears its last element.
        delta, gamma_bar = c * delta_bar + s * alpha, s * delta_bar - c * alpha
        previous_epsilon, epsilon, delta_bar = epsilon, s * beta, -c * beta
        gamma = max(math.hypot(gamma_bar, beta), system.eps * min(a_norm, 1))
        c, s = gamma_bar / gamma, beta / gamma
        w, previous_w = (v - previous_epsilon * previous_w - delta * w) / gamma, w
        x, residual = x + (c * residual) * w, s * residual
        min_gamma, max_gamma = min(min_gamma, gamma), max(max_gamma, gamma)
        normal_residual = math.hypot(gamma_bar, delta_bar)
        iterate = _Iterate(x, square, residual, normal_residual, a_norm, max_gamma / min_gamma)
        yield iterate, [inner(x, x)]


def _require_hermitian(system: System, r: VkTensor, z: VkTensor) -> None:
    """Test `A` and `M` on one vector each."""
    az = system.times(z)
    pairs = {
        "matrix": (inner(az, az), inner(z, system.times(az))),
        "preconditioner": (inner(z, z), inner(r, system.precondition(z))),
    }
    for name, (square, same) in pairs.items():
        if abs(square - same) > (abs(square) + system.eps) * system.eps ** (1 / 3):
            raise ValueError(f"minres: non-symmetric {name}")


def minres(
    A: Any,
    b: TensorLike,
    x0: TensorLike | None = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback = None,
    show: bool = False,
    check: bool = False,
) -> tuple[VkTensor, int]:
    """Solve `(A - shift * I) @ x == b` for a Hermitian `A`, which may be indefinite or singular.

    The arguments and results are those of `cg`, and `M` must be positive definite. As in SciPy,
    `rtol` bounds the residual relative to `norm(A) * norm(x)`, and the code is also 0 for a
    least-squares solution, or if rounding prevents progress. `maxiter` defaults to 5 N. `check`
    first tests that `A` and `M` are Hermitian, and `show` prints each step's estimates.
    """
    system = System("minres", A, b, x0, M, callback)
    maxiter, shift, eps = system.limit(maxiter, per_unknown=5), float(shift), system.eps
    if not system.b_norm:
        return vk.zeros_like(system.b), 0
    r = system.first_residual()
    r = r + shift * system.x0 if shift else r
    z = system.precondition(r)
    if (square := float(real_inner(r, z))) < 0:
        raise ValueError("minres: indefinite preconditioner")
    if check:
        _require_hermitian(system, r, z)
    x, first_beta = system.x0, math.sqrt(square)
    if not first_beta:
        return system.unscaled(x), 0

    lanczos = Recurrence(partial(_lanczos, system, shift), x, system.steps_ahead, width=2)
    iterates = _iterates(system, lanczos.run((r, z, first_beta, None), range(maxiter)), first_beta)
    for count, (step, (x_squared,)) in enumerate(read_ahead(iterates, x, system.steps_ahead), 1):
        if step.beta_squared < 0:
            raise ValueError("minres: non-symmetric matrix, or indefinite preconditioner")
        x, scale = step.x, step.a_norm * math.sqrt(abs(x_squared))
        error = min(
            step.residual / scale if scale else math.inf, step.normal_residual / step.a_norm
        )
        if show:
            print(f"minres step {count}: residual {step.residual * system.unit:.3e}, "
                  f"norm(A) {step.a_norm:.3e}, cond(A) {step.condition:.3e}")  # fmt: skip
        if callback is not None:
            callback(system.unscaled(x))
        if not math.isfinite(scale):
            return system.failure(maxiter)
        is_eigenvector = count == 1 and math.sqrt(step.beta_squared) <= 10 * eps * step.a_norm
        is_stuck = step.condition >= 0.1 / eps or scale * eps >= first_beta
        if error <= max(rtol, eps / 2) or is_eigenvector or is_stuck:
            return system.unscaled(x), 0
    return system.unscaled(x), maxiter
