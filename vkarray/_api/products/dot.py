"""Dot, inner, outer, Kronecker and cross products, and the trace.

Sums have the arithmetic of `matmul`: integers wrap, and bools use "or".
"""

from __future__ import annotations

from typing import SupportsIndex

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.array_manipulation.joining import stack
from vkarray._api.array_manipulation.reshaping import moveaxis
from vkarray._api.operands import (
    append_unit_axes,
    as_viewable_buffer,
    flatten,
    move_axes_last,
    store_result,
    with_shape,
)
from vkarray._api.statistics import reductions
from vkarray._core import shapes
from vkarray._dispatch.operator import InlineCache, remember
from vkarray._tensor import views
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["cross", "dot", "inner", "kron", "outer", "trace", "vdot"]

_dot_signatures: InlineCache = {}


def _contract(op: str, a: VkTensor, b: VkTensor, axis: int) -> VkTensor:
    """The sum of products over the last axis of `a` and `axis` of `b`."""
    a_shape, b_shape = a.shape, b.shape
    if not a_shape or not b_shape:
        return ops.multiply(a, b)
    if a_shape[-1] != b_shape[axis]:
        raise ValueError(
            f"{op}: shapes {a.shape} and {b.shape} are not aligned: the first has {a.shape[-1]} "
            f"elements on axis {a.ndim - 1}, the second {b.shape[axis]} on axis {axis}"
        )
    return ops.tensordot(a, b, axes=((-1,), (axis,)))


def dot(a: TensorLike, b: TensorLike, out: VkTensor | None = None) -> VkTensor:
    """The dot product: `matmul` for vectors and matrices, and `multiply` if an operand is 0-d.

    In general it sums over the last axis of `a` and the second to last axis of `b`, or the only
    axis of a vector `b`.

    >>> print(vk.dot([1, 2, 3], [4, 5, 6]))
    32
    """
    if out is None and type(a) is VkTensor and type(b) is VkTensor:
        try:
            return _dot_signatures[a._type][b._type].call(a, b)  # type: ignore[no-any-return]
        except (KeyError, ValueError):  # the code below raises a ValueError in this function's name
            pass
    a, b = as_tensors("dot", a, b)
    axis = b.ndim - 2 if b.ndim > 2 else 0
    product = _contract("dot", a, b, axis)
    if a.ndim and b.ndim and b._type not in _dot_signatures.get(a._type, ()):
        signature = ops.tensordot.signature(a._type, b._type, axes=((-1,), (axis,)))
        remember(_dot_signatures, [a._type, b._type], signature)
    return product if out is None else store_result("dot", product, out)


def inner(a: TensorLike, b: TensorLike, /) -> VkTensor:
    """The sum of products over both last axes. With a 0-d operand it is `multiply`."""
    a, b = as_tensors("inner", a, b)
    return _contract("inner", a, b, b.ndim - 1)


def vdot(a: TensorLike, b: TensorLike, /) -> VkTensor:
    """The sum of `conj(a) * b` over all elements of two tensors of one size."""
    a, b = as_tensors("vdot", a, b)
    if a.size != b.size:
        raise ValueError(f"vdot: shapes {a.shape} and {b.shape} differ in size")
    return ops.vecdot(flatten(a), flatten(b))


def outer(a: TensorLike, b: TensorLike, out: VkTensor | None = None) -> VkTensor:
    """The matrix of `a[i] * b[j]`. Both operands are flattened first.

    >>> vk.outer([1, 2], [10, 20, 30]).tolist()
    [[10, 20, 30], [20, 40, 60]]
    """
    a, b = as_tensors("outer", a, b)
    return store_result(
        "outer", ops.multiply.pair(append_unit_axes(flatten(a), 1), flatten(b)), out
    )


def kron(a: TensorLike, b: TensorLike) -> VkTensor:
    """The Kronecker product: a block `a[i] * b` in place of each element of `a`."""
    a, b = as_tensors("kron", a, b)
    rank = max(a.ndim, b.ndim)
    if not rank:
        return ops.multiply(a, b)
    size_pairs = list(zip(*((1,) * (rank - x.ndim) + x.shape for x in (a, b)), strict=True))
    # Split each result axis in two: the block, and the index within the block. Axes of size 1 are
    # left out, since they could exceed the maximum rank.
    split_sizes = [sizes for m, n in size_pairs for sizes in ((m, 1), (1, n)) if sizes != (1, 1)]
    a_shape, b_shape = tuple(m for m, _ in split_sizes), tuple(n for _, n in split_sizes)
    return with_shape(
        with_shape(a, a_shape) * with_shape(b, b_shape), tuple(m * n for m, n in size_pairs)
    )


def cross(
    a: TensorLike,
    b: TensorLike,
    axisa: SupportsIndex = -1,
    axisb: SupportsIndex = -1,
    axisc: SupportsIndex = -1,
    axis: SupportsIndex | None = None,
) -> VkTensor:
    """The cross products of the vectors along `axisa` and `axisb`, with results along `axisc`.

    `axis` sets all three, and the other axes broadcast. A 2-vector has a third component of 0. The
    product of two 2-vectors is only the third component.
    """
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = as_tensors("cross", a, b)
    if not a.ndim or not b.ndim:
        raise ValueError(f"cross: both operands need an axis, not shapes {a.shape} and {b.shape}")
    a = as_viewable_buffer(move_axes_last(a, [shapes.as_axis("cross", axisa, a.ndim)]))
    b = as_viewable_buffer(move_axes_last(b, [shapes.as_axis("cross", axisb, b.ndim)]))
    a_length, b_length = a.shape[-1], b.shape[-1]
    if not {a_length, b_length} <= {2, 3}:
        raise ValueError(
            f"cross: vectors must have 2 or 3 components, not {a_length} and {b_length}"
        )
    rank = len(shapes.broadcast("cross", a.shape[:-1], b.shape[:-1])) + 1

    def minor(i: int, j: int) -> VkTensor:
        """`a[i] * b[j] - a[j] * b[i]`, without a term that needs a 2-vector's third component."""
        if i == a_length or j == b_length:
            return -(a[..., j] * b[..., i])
        first_term = a[..., i] * b[..., j]
        return first_term if j == a_length or i == b_length else first_term - a[..., j] * b[..., i]

    if a_length == b_length == 2:
        return minor(0, 1)
    result = stack([minor(1, 2), minor(2, 0), minor(0, 1)], axis=-1)
    result_axis = shapes.as_axis("cross", axisc, rank)
    return result if result_axis == rank - 1 else moveaxis(result, -1, result_axis)


def trace(
    a: TensorLike,
    offset: SupportsIndex = 0,
    axis1: SupportsIndex = 0,
    axis2: SupportsIndex = 1,
    dtype: DTypeLike | None = None,
    out: VkTensor | None = None,
) -> VkTensor:
    """The sum of `a[i, i + offset]` over the two axes, with the dtype that `sum` gives it."""
    a, k = as_tensor("trace", a, cast_to=dtype), shapes.as_int("trace", "offset", offset)
    if a.ndim < 2:
        raise ValueError(f"trace: needs at least two axes, but the shape is {a.shape}")
    a = as_viewable_buffer(move_axes_last(a, shapes.as_axes("trace", (axis1, axis2), a.ndim)))
    a = a[..., max(-k, 0) :, max(k, 0) :]
    *strides, row_stride, column_stride = a._layout.strides
    diagonal = views.view(
        a, (*a.shape[:-2], min(a.shape[-2:])), (*strides, row_stride + column_stride)
    )
    return store_result("trace", reductions.sum(diagonal, -1, dtype), out)
