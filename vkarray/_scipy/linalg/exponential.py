"""The matrix exponential, by scaling and squaring with a Padé approximant of degree 13."""

from __future__ import annotations

import math

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._scipy.linalg.arguments import LinAlgError, diagonal_mask, lapack_operands
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["expm"]

_COEFFICIENTS = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
# Up to this norm the approximant is exact to float64's precision (Al-Mohy and Higham, 2009).
_MAX_NORM = 4.25


def _squarings(a: VkTensor) -> VkTensor:
    """How often to halve each matrix, with shape (..., 1, 1).

    The error is bounded by the larger of the 5th root of |a|^5's norm and the 6th root of |a|^6's.
    For a matrix that is far from normal, that is far below its own norm, and needless squarings
    would lose digits. The norms come from products with a vector, and are kept as logarithms.
    """
    magnitudes = abs(a) / a.shape[-1]  # so that no sum overflows
    sums, logarithms = vk.ones_like(magnitudes[..., :1, :]), []
    for _ in range(6):
        sums = sums @ magnitudes
        largest = sums.max(axis=-1, keepdims=True)
        sums = vk.where(largest > 0, sums / largest, 0)
        logarithms.append(vk.log2(largest))
    log_root = vk.maximum(sum(logarithms[:5]) / 5, sum(logarithms) / 6)
    count = vk.ceil(log_root + math.log2(a.shape[-1] / _MAX_NORM))
    limit = np.finfo(a.dtype).maxexp - 2
    return vk.where(vk.isfinite(count), vk.clip(count, 0, limit), 0).astype(np.int32)


def _pade(a: VkTensor) -> VkTensor:
    a2 = a @ a
    a4 = a2 @ a2
    a6 = a4 @ a2
    identity = diagonal_mask(a).astype(a.dtype)

    def polynomial(c: list[float]) -> VkTensor:
        """In the square of `a`, of degree 6."""
        high = a6 @ (c[6] * a6 + c[5] * a4 + c[4] * a2)
        return high + c[3] * a6 + c[2] * a4 + c[1] * a2 + c[0] * identity

    even, odd = polynomial(_COEFFICIENTS[::2]), a @ polynomial(_COEFFICIENTS[1::2])
    # The same as (even + odd) / (even - odd), but it rounds less for a small matrix.
    return 2 * ops.solve(even - odd, odd) + identity


def expm(A: TensorLike) -> VkTensor:
    """The exponential of each square matrix. A NaN or an infinity gives NaN.

    The call waits for the device, to learn how many squarings it needs.

    >>> print(vk.scipy.linalg.expm([[0.0, 2.0], [0.0, 0.0]]))
    [[1. 2.]
     [0. 1.]]
    """
    (a,) = lapack_operands("expm", A, check_finite=False, integers_as_double=True)
    a = vk.atleast_2d(a) if a.size == 1 else a
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"expm: expected square matrices, not shape {a.shape}")
    if not a.size or a.shape[-1] == 1:
        return vk.exp(a)

    # A triangular matrix keeps its zeros, and its diagonal is known exactly. Setting those after
    # each squaring keeps the small eigenvalues of a stiff matrix accurate.
    is_lower = vk.tri(a.shape[-1], dtype=bool, device=a.device, storage="buffer")
    lower_is_known, upper_is_known = (
        ~other.any(axis=(-2, -1), keepdims=True) for other in (vk.tril(a, -1), vk.triu(a, 1))
    )
    is_known = (is_lower & lower_is_known) | (is_lower.mT & upper_is_known)
    diagonal, on_diagonal = vk.linalg.diagonal(a)[..., None], diagonal_mask(a)
    one = vk.ones((), a.real.dtype, device=a.device)

    def with_known(x: VkTensor, halvings: VkTensor) -> VkTensor:
        exact = vk.exp(diagonal * vk.ldexp(one, -halvings))
        return vk.where(is_known, vk.where(on_diagonal, exact, 0), x)

    remaining = _squarings(a)
    x = with_known(_pade(a * vk.ldexp(one, -remaining)), remaining)
    for _ in range(int(remaining.max())):
        x, remaining = vk.where(remaining > 0, x @ x, x), vk.maximum(remaining - 1, 0)
        x = with_known(x, remaining)
    return x
