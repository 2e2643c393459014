"""Matrices that are built from vectors or from blocks. Leading axes are batch axes."""

from __future__ import annotations

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.operands import as_viewable_buffer, common_dtype, pad_shape, with_shape
from vkarray._core import shapes
from vkarray._tensor import views
from vkarray._tensor.tensor import VkTensor

__all__ = ["block_diag", "circulant", "hankel", "toeplitz"]


def _vectors(op: str, *values: TensorLike) -> list[VkTensor]:
    """The values as stacks of vectors with the same batch axes."""
    tensors = [vk.atleast_1d(as_viewable_buffer(x)) for x in as_tensors(op, *values)]
    batch = shapes.broadcast(op, *(x.shape[:-1] for x in tensors))
    return [views.broadcast_to(op, x, (*batch, x.shape[-1])) for x in tensors]


def _windows(head: VkTensor, tail: VkTensor, columns: int) -> VkTensor:
    """A view with a row for each element of `head`: the elements from it on, and then `tail`."""
    line = as_viewable_buffer(vk.concatenate([head, tail], axis=-1))
    strides = (*line._strides, line._strides[-1])
    return views.view(line, (*head.shape, columns), strides, writeable=False)


def toeplitz(c: TensorLike, r: TensorLike | None = None) -> VkTensor:
    """The matrix with constant diagonals whose first column is `c` and whose first row is `r`.

    `r[0]` is ignored, and `r` defaults to the conjugate of `c`.

    >>> vk.scipy.linalg.toeplitz([1, 2], [1, 3, 4]).tolist()
    [[1, 3, 4], [2, 1, 3]]
    """
    if r is None:
        c = as_tensor("toeplitz", c)
        r = c.conj() if c.dtype.kind == "c" else c
    c, r = _vectors("toeplitz", c, r)
    return _windows(c[..., ::-1], r[..., 1:], r.shape[-1])[..., ::-1, :].copy()


def circulant(c: TensorLike) -> VkTensor:
    """The matrix whose first column is `c`, and whose other columns are rolled down by one each."""
    backwards = _vectors("circulant", c)[0][..., ::-1]
    return _windows(backwards, backwards, backwards.shape[-1])[..., ::-1, :].copy()


def hankel(c: TensorLike, r: TensorLike | None = None) -> VkTensor:
    """The matrix with constant antidiagonals whose first column is `c` and whose last row is `r`.

    `r[0]` is ignored, and `r` defaults to zeros. Both must be vectors.
    """
    c = as_tensor("hankel", c)
    c, r = _vectors("hankel", c, vk.zeros_like(c) if r is None else r)
    if c.ndim > 1:  # SciPy is changing from flattening these to treating them as a batch
        raise ValueError(f"hankel: c and r must be vectors, not shapes {c.shape} and {r.shape}")
    return _windows(c, r[1:], r.size).copy()


def block_diag(*arrs: TensorLike) -> VkTensor:
    """A matrix with the arguments along its diagonal, and zeros elsewhere. A vector is one row.

    >>> vk.scipy.linalg.block_diag([1, 2], 3).tolist()
    [[1, 2, 0], [0, 0, 3]]
    """
    blocks = [with_shape(x, pad_shape(x.shape, 2)) for x in as_tensors("block_diag", *arrs or [[]])]
    batch = shapes.broadcast("block_diag", *(x.shape[:-2] for x in blocks))
    shape = (*batch, sum(x.shape[-2] for x in blocks), sum(x.shape[-1] for x in blocks))
    result = vk.zeros(shape, common_dtype(*blocks), device=blocks[0].device, storage="buffer")
    row = column = 0
    for block in blocks:
        rows, columns = block.shape[-2:]
        result[..., row : row + rows, column : column + columns] = block
        row, column = row + rows, column + columns
    return result
