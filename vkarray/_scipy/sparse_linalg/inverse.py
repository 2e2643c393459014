"""The inverses that `eigsh` needs for a shift or a mass matrix."""

from __future__ import annotations

from functools import partial

import numpy as np

import vkarray as vk
from vkarray._core.dtypes import DType
from vkarray._scipy.linalg.triangular import lu_solve
from vkarray._scipy.sparse_linalg.minres import minres
from vkarray._scipy.sparse_linalg.operators import LinearOperator
from vkarray._tensor.ops import list_ops
from vkarray._tensor.tensor import VkTensor

# There is no sparse LU, so a sparse matrix is made dense if that takes at most this many bytes.
_MAX_DENSE_BYTES = 256 << 20
# Each round solves for the last one's residual, since `minres` stops short of full precision.
_ROUNDS = 2


def _dense(operator: LinearOperator, dtype: DType) -> VkTensor | None:
    """The operator's own matrix, if it has one that is dense or small."""
    matrix = operator._matrix
    if matrix is None or isinstance(matrix, VkTensor):
        return matrix if matrix is None else matrix.astype(dtype, copy=False)
    fits = operator.shape[0] ** 2 * dtype.itemsize <= _MAX_DENSE_BYTES
    return matrix.toarray().astype(dtype, copy=False) if fits else None


def _factored(matrix: VkTensor) -> LinearOperator:
    factors, pivots = list_ops._lu_factor(matrix)
    if not vk.linalg.diagonal(factors).all():
        raise RuntimeError("eigsh: M, or A - sigma * M, is exactly singular")
    # A product with the inverse itself would be quicker, but loses digits if it is near singular.
    solve = partial(lu_solve, (factors, pivots), check_finite=False)
    return LinearOperator(matrix.shape, solve, dtype=matrix.dtype)


def _iterative(operator: LinearOperator, dtype: DType) -> LinearOperator:
    eps = float(np.finfo(dtype).eps)

    def solve(b: VkTensor) -> VkTensor:
        x, residual = vk.zeros_like(b), b
        for _ in range(_ROUNDS):
            x = x + minres(operator, residual, rtol=eps**0.75)[0]
            residual = b - operator.matvec(x)
        error = float(vk.linalg.vector_norm(residual) / vk.linalg.vector_norm(b))
        if error > eps**0.5:
            raise ValueError(
                f"eigsh: inverting M, or A - sigma * M, by minres left a relative residual of "
                f"{error:.2g}; pass Minv or OPinv"
            )
        return x

    return LinearOperator(operator.shape, solve, dtype=dtype)


def shifted_inverse(
    A: LinearOperator, M: LinearOperator | None, sigma: float, dtype: DType
) -> LinearOperator:
    """The inverse of the Hermitian `A - sigma * M`. `M` is the identity by default."""
    if (a := _dense(A, dtype)) is not None:
        m = vk.eye(len(a), dtype=dtype, device=a.device) if M is None else _dense(M, dtype)
        if m is not None:
            return _factored(a - sigma * m)
    return _iterative(A - sigma * (M or A**0) if sigma else A, dtype)
