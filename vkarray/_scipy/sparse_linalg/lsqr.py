"""LSQR (Paige and Saunders, 1982).

The Golub-Kahan bidiagonalisation runs ahead on the device. The host turns its coefficients into
plane rotations, which give the step along each search direction.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_viewable_buffer, cast_to, common_dtype
from vkarray._core import dtypes, shapes
from vkarray._scipy.sparse_linalg.iteration import (
    Readings,
    Recurrence,
    Reports,
    Step,
    read_ahead,
    steps_ahead,
)
from vkarray._scipy.sparse_linalg.operators import LinearOperator, aslinearoperator
from vkarray._scipy.sparse_linalg.system import as_vector
from vkarray._scipy.sparse_linalg.vectors import cast_vector, multiply, working_dtype
from vkarray._tensor.tensor import VkTensor

__all__ = ["lsqr"]

# The scalars are float64 whatever the vectors are.
_EPS = math.ulp(1)
_ITERATION_LIMIT = 7


class _Iterate(NamedTuple):
    x: VkTensor
    variances: VkTensor | None
    r1norm: float
    r2norm: float
    anorm: float = 0
    arnorm: float = 0
    xnorm: float = 0
    rho: float = 1  # the search direction, divided by this, is a column of the inverse's factor


def _normalized(x: VkTensor) -> tuple[VkTensor, VkTensor]:
    norm = vk.linalg.vector_norm(x)
    return x / vk.where(norm > 0, norm, 1), norm


def _bidiagonalize(
    A: LinearOperator, adjoint: LinearOperator, state: tuple[VkTensor, ...]
) -> Step[VkTensor, tuple[VkTensor, ...]]:
    """Report a right vector, with the norms beta and alpha that the left and right ones had."""
    u, *previous = state
    if previous:
        v, alpha = previous
        u, beta = _normalized(multiply("lsqr", A, v) - alpha * u)
        v, alpha = _normalized(multiply("lsqr", adjoint, u) - beta * v)
    else:
        u, beta = _normalized(u)
        v, alpha = _normalized(multiply("lsqr", adjoint, u))
    yield v, [beta, alpha]
    return u, v, alpha


def _rotation(a: float, b: float) -> tuple[float, float, float]:
    """The cosine and sine that rotate (a, b) onto the first axis, and its length."""
    length = math.hypot(a, b)
    return (a / length, b / length, length) if length else (1.0, 0.0, 0.0)


def _iterates(
    steps: Readings[VkTensor],
    first: _Iterate,
    w: VkTensor,
    alpha: float,
    damp: float,
) -> Reports[_Iterate]:
    """Each iterate with its estimates, and the norm of its search direction."""
    x, variances, phi_bar, rho_bar = first.x, first.variances, first.r2norm, alpha
    anorm = damped_residual = z = z_norm = right_s = 0.0
    right_c = -1.0
    for v, numbers in steps:
        previous_alpha, (beta, alpha) = alpha, map(abs, numbers)
        if beta:
            anorm = math.hypot(anorm, previous_alpha, beta, damp)
        if damp:
            c, s, rho_bar = _rotation(rho_bar, damp)
            damped_residual, phi_bar = math.hypot(damped_residual, s * phi_bar), c * phi_bar
        c, s, rho = _rotation(rho_bar, beta)
        if not right_c * rho:  # an earlier iterate was exact
            return
        theta, rho_bar, phi, phi_bar = s * alpha, -c * alpha, c * phi_bar, s * phi_bar
        if variances is not None:
            variances = variances + abs(w / rho) ** 2
        direction_norm = vk.linalg.vector_norm(w)
        x, w = x + (phi / rho) * w, v - (theta / rho) * w

        # A rotation from the right gives the norm of the step from x0.
        gamma_bar, rest = -right_c * rho, phi - right_s * rho * z
        xnorm = math.hypot(z_norm, rest / gamma_bar)
        right_c, right_s, gamma = _rotation(gamma_bar, theta)
        z = rest / gamma
        z_norm = math.hypot(z_norm, z)

        r2norm = math.hypot(phi_bar, damped_residual)
        difference = (r2norm - damp * z_norm) * (r2norm + damp * z_norm)
        r1norm = math.copysign(math.sqrt(abs(difference)), difference) if damp else r2norm
        arnorm = alpha * abs(s * phi)
        yield _Iterate(x, variances, r1norm, r2norm, anorm, arnorm, xnorm, rho), [direction_norm]


def _reason_to_stop(
    step: _Iterate, acond: float, b_norm: float, atol: float, btol: float, conlim: float
) -> int:
    """SciPy's `istop` from 1 to 6, or 0 to go on."""
    scale = step.anorm * step.xnorm
    tests = [
        step.r2norm <= btol * b_norm + atol * scale,
        step.arnorm <= atol * step.anorm * step.r2norm,
        0 < conlim <= acond,
        step.r2norm <= _EPS / 2 * (b_norm + scale),
        step.arnorm <= _EPS / 2 * step.anorm * step.r2norm,
        acond >= 2 / _EPS,
    ]
    return tests.index(True) + 1 if any(tests) else 0


def lsqr(
    A: Any,
    b: TensorLike,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    iter_lim: int | None = None,
    show: bool = False,
    calc_var: bool = False,
    x0: TensorLike | None = None,
) -> tuple[VkTensor, int, int, float, float, float, float, float, float, VkTensor]:
    """Minimise `norm(A @ x - b)**2 + damp**2 * norm(x - x0)**2`, for an `A` of any shape and rank.

    Returns SciPy's `(x, istop, itn, r1norm, r2norm, anorm, acond, arnorm, xnorm, var)`. `istop` is
    0 if `x0` is exact, 1 for a solution and 2 for a least-squares one within `atol` and `btol`, 3
    if the condition number reaches `conlim`, 4 to 6 for the same at the machine's precision, and 7
    after `iter_lim` steps (2 N by default) or a NaN. x has 64 bits, but 32-bit operands are
    computed in 32. With `calc_var`, `var` estimates the diagonal of the normal equations' inverse.

    >>> a = vk.asarray([[0.0, 1.0], [1.0, 1.0], [2.0, 1.0]])
    >>> print(vk.scipy.sparse.linalg.lsqr(a, vk.asarray([1.0, 3.0, 5.0]))[0].round(3))
    [2. 1.]
    """
    A = aslinearoperator(A)
    m, n = A.shape
    b = as_viewable_buffer(as_tensor("lsqr", b, A._device))
    b = as_vector("lsqr", "b", vk.atleast_1d(b.squeeze()), A, m)
    guess = None if x0 is None else as_vector("lsqr", "x0", x0, A, n)
    dtype = working_dtype(b.device, A.dtype, b.dtype, None if guess is None else guess.dtype)
    b = cast_vector("lsqr", "b", b, dtype)
    x = vk.zeros(n, dtype, device=b.device) if guess is None else guess.astype(dtype)
    limit = 2 * n if iter_lim is None else max(shapes.as_int("lsqr", "iter_lim", iter_lim), 0)
    zeros = vk.zeros(n, dtypes.real_part(dtype), device=b.device)

    ahead, b_norm = steps_ahead(x, A), float(vk.linalg.vector_norm(b))
    residual = b if guess is None else b - multiply("lsqr", A, x)
    bidiagonal = Recurrence(partial(_bidiagonalize, A, A.H), x, ahead, width=2)
    steps = bidiagonal.run((residual,), range(limit + 1))
    v, numbers = next(steps)
    beta, alpha = map(abs, numbers)
    step = first = _Iterate(x, zeros if calc_var else None, beta, beta, arnorm=alpha * beta)
    istop, count, acond, inverse_norm = 0, 0, 0.0, 0.0
    if alpha and beta and limit:
        iterates = _iterates(steps, first, v, alpha, abs(float(damp)))
        for count, (step, (direction_norm,)) in enumerate(read_ahead(iterates, x, ahead), 1):
            inverse_norm = math.hypot(inverse_norm, abs(direction_norm) / step.rho)
            acond = step.anorm * inverse_norm
            if show:
                print(f"lsqr step {count}: r1norm {step.r1norm:.3e}, r2norm {step.r2norm:.3e}, "
                      f"norm(A) {step.anorm:.3e}, cond(A) {acond:.3e}")  # fmt: skip
            istop = _reason_to_stop(step, acond, b_norm, atol, btol, conlim)
            if istop or math.isnan(step.r2norm):
                break
        istop = istop or _ITERATION_LIMIT
    x = cast_to(step.x, common_dtype(step.x, dtypes.FLOAT64))
    var = cast_to(zeros if step.variances is None else step.variances, dtypes.FLOAT64)
    return (
        x, istop, count, step.r1norm, step.r2norm, step.anorm, acond, step.arnorm, step.xnorm, var,
    )  # fmt: skip
