"""Norms of sparse matrices, and of their rows or columns."""

from __future__ import annotations

import math
import numbers
from typing import Any

import vkarray as vk
from vkarray._api.operands import as_inexact, as_scalar, flatten
from vkarray._core import shapes
from vkarray._scipy.sparse_linalg.eigensolvers import svds
from vkarray._scipy.sparse_linalg.operands import is_any_sparse
from vkarray._tensor.tensor import VkTensor
from vkarray.scipy.sparse import csr_array

__all__ = ["norm"]


def _vector_norms(x: Any, ord: float | str | None, axis: int) -> VkTensor:
    if not isinstance(ord, numbers.Real | None):
        raise ValueError(f"norm: ord must be a real number for vectors, not {ord!r}")
    power = 2.0 if ord is None else float(ord)
    if math.isinf(power):
        extremes = abs(x).max(axis=axis) if power > 0 else abs(x).min(axis=axis)
        return flatten(extremes.toarray() if is_any_sparse(extremes) else extremes)

    def sums(data: VkTensor) -> VkTensor:
        return flatten(csr_array((data, x.indices, x.indptr), shape=x.shape).sum(axis=axis))

    if power == 0:
        return sums(x.data != 0)
    if power == 1:
        return sums(abs(x.data))
    result: VkTensor = sums(abs(as_inexact(x.data)) ** power) ** (1 / power)
    # An element that is not stored is a zero, which dominates a negative power.
    return vk.where(sums(x.data != 0) < x.shape[axis], 0, result) if power < 0 else result


def norm(x: Any, ord: float | str | None = None, axis: Any = None) -> VkTensor:
    """A norm of a sparse matrix, or with one `axis` of each of its columns or rows.

    `ord` is as for `vkarray.linalg.norm`, except that -2 and "nuc" are not supported for matrices.
    """
    if not is_any_sparse(x):
        raise TypeError(f"norm: a {type(x).__name__} is not sparse; use vkarray.linalg.norm")
    x = csr_array(x, copy=True)
    x.sum_duplicates()
    axes = shapes.as_axes("norm", axis, x.ndim)
    if len(axes) == 1:
        return _vector_norms(x, ord, axes[0])
    if len(axes) != 2:
        raise ValueError(f"norm: takes one or two axes, not {axis}")
    if ord in (None, "fro", "f"):
        return vk.linalg.vector_norm(x.data)
    if ord == 2:
        if min(x.shape) < 2:
            return vk.linalg.vector_norm(x.data)
        return as_scalar(svds(x, k=1, return_singular_vectors=False)[0])
    if ord == -2:
        raise NotImplementedError("norm: ord=-2 is not supported; use svds with which='SM'")
    if ord not in (1, -1, math.inf, -math.inf):
        raise ValueError(f"norm: ord must be 'fro', 2, ±1 or ±inf for matrices, not {ord!r}")
    sums = _vector_norms(x, 1, axes[0] if ord in (1, -1) else axes[1])
    return sums.max() if ord in (1, math.inf) else sums.min()
