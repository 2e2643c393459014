"""Views that reshape, transpose, flip or broadcast a tensor.

Only Buffer storage can have views, so taking a view of a texture moves its data to a Buffer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.non_numeric import accepts_non_numeric
from vkarray._api.operands import pad_shape, prefix_errors
from vkarray._core import shapes
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._tensor import views
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "rot90",
    "squeeze",
    "swapaxes",
    "transpose",
]

_REVERSED = slice(None, None, -1)


@accepts_non_numeric
def reshape(
    a: TensorLike, shape: ShapeLike, order: str = "C", *, copy: bool | None = None
) -> VkTensor:
    """The elements of `a`, in row-major order, in another shape. One size may be -1.

    The result is a view if the strides allow one, which moves a texture to a Buffer. `copy=True`
    always copies; `copy=False` raises `ValueError` rather than copy. With `order="F"` the elements
    are read and placed in column-major order.

    >>> vk.reshape(vk.arange(6), (2, -1)).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    return as_tensor("reshape", a).reshape(shape, order=order, copy=copy)


@accepts_non_numeric
def ravel(a: TensorLike, order: str | None = "C") -> VkTensor:
    """`a` flattened to 1-D: a view if it is contiguous in `order`, else a copy."""
    return as_tensor("ravel", a).ravel(order)


def expand_dims(a: TensorLike, axis: ShapeLike = 0) -> VkTensor:
    """A view with a new axis of size 1 at each position in `axis`, counted in the result.

    >>> vk.expand_dims(vk.zeros((2, 3)), 1).shape
    (2, 1, 3)
    """
    op = "expand_dims"
    a = as_tensor(op, a)
    positions = shapes.as_ints(op, "axis", axis)
    shape = list(a.shape)
    for position in sorted(shapes.as_axes(op, positions, a.ndim + len(positions))):
        shape.insert(position, 1)
    shapes.check_rank(op, tuple(shape))
    return views.reshape(a, shape)


def squeeze(a: TensorLike, axis: ShapeLike | None = None) -> VkTensor:
    """A view without the axes `axis`, which must have size 1. By default all such axes go.

    >>> vk.squeeze(vk.zeros((1, 3, 1))).shape
    (3,)
    """
    a = as_tensor("squeeze", a)
    unit_axes = [axis_index for axis_index, size in enumerate(a.shape) if size == 1]
    dropped = unit_axes if axis is None else shapes.as_axes("squeeze", axis, a.ndim)
    if not set(dropped) <= set(unit_axes):
        raise ValueError(f"squeeze: axis {axis} of shape {a.shape} must have size 1")
    return views.reshape(
        a, [size for axis_index, size in enumerate(a.shape) if axis_index not in dropped]
    )


def atleast_3d_shape(shape: Shape) -> Shape:
    """The shape that `atleast_3d` gives an array of `shape`."""
    return shape if len(shape) > 2 else (*pad_shape(shape, 2), 1)


def _at_least(op: str, arrays: Sequence[TensorLike], rank: int) -> Any:
    def add_axes(x: VkTensor) -> VkTensor:
        if x.ndim >= rank:
            return x
        x = x.copy() if x._type.scalar else x  # a scalar is immutable, so it has no views
        return x.reshape(atleast_3d_shape(x.shape) if rank == 3 else pad_shape(x.shape, rank))

    results = tuple(map(add_axes, as_tensors(op, *arrays)))
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: TensorLike) -> Any:
    """The array unchanged, or as a vector if it is 0-d. Several arrays give a tuple."""
    return _at_least("atleast_1d", arys, 1)


def atleast_2d(*arys: TensorLike) -> Any:
    """The array unchanged, or viewed as one row if it has fewer axes. Several give a tuple."""
    return _at_least("atleast_2d", arys, 2)


def atleast_3d(*arys: TensorLike) -> Any:
    """The array unchanged, or viewed as (1, N, 1) or (M, N, 1). Several arrays give a tuple."""
    return _at_least("atleast_3d", arys, 3)


def permute_dims(a: TensorLike, axes: ShapeLike | None = None) -> VkTensor:
    """A view whose axis `i` is axis `axes[i]` of `a`. By default the axes are reversed."""
    a = as_tensor("permute_dims", a)
    if axes is None:
        return a.T
    order = shapes.as_axes("permute_dims", axes, a.ndim)
    if len(order) != a.ndim:
        raise ValueError(f"permute_dims: axes {axes} must name each axis of shape {a.shape}")
    return views.permute(a, order)


@prefix_errors
def transpose(a: TensorLike, axes: ShapeLike | None = None) -> VkTensor:
    """A view whose axis `i` is axis `axes[i]` of `a`. By default the axes are reversed.

    >>> vk.transpose([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    return permute_dims(a, axes)


def matrix_transpose(x: TensorLike, /) -> VkTensor:
    """A view with the last two axes swapped."""
    return as_tensor("matrix_transpose", x).mT


def moveaxis(a: TensorLike, source: ShapeLike, destination: ShapeLike) -> VkTensor:
    """A view with the axes `source` at the positions `destination`, and the rest in order."""
    op = "moveaxis"
    a = as_tensor(op, a)
    sources = shapes.as_axes(op, shapes.as_ints(op, "source", source), a.ndim)
    targets = shapes.as_axes(op, shapes.as_ints(op, "destination", destination), a.ndim)
    if len(sources) != len(targets):
        raise ValueError(f"{op}: source {source} and destination {destination} differ in length")
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for target, axis in sorted(zip(targets, sources, strict=True)):
        order.insert(target, axis)
    return views.permute(a, order)


def rollaxis(a: TensorLike, axis: SupportsIndex, start: SupportsIndex = 0) -> VkTensor:
    """A view with `axis` moved to lie before the axis `start`, which may be one past the last."""
    x, destination = as_tensor("rollaxis", a), shapes.as_int("rollaxis", "start", start)
    source = shapes.as_axis("rollaxis", axis, x.ndim)
    destination = (
        destination if destination == x.ndim else shapes.as_axis("rollaxis", destination, x.ndim)
    )
    return moveaxis(x, source, destination - 1 if source < destination else destination)


def swapaxes(a: TensorLike, axis1: SupportsIndex, axis2: SupportsIndex) -> VkTensor:
    """A view with two axes exchanged."""
    return as_tensor("swapaxes", a).swapaxes(axis1, axis2)


@accepts_non_numeric
def flip(m: TensorLike, axis: ShapeLike | None = None) -> VkTensor:
    """A view in reverse order along `axis`, by default along every axis. 0-d gives a scalar.

    >>> vk.flip([[1, 2], [3, 4]], axis=1).tolist()
    [[2, 1], [4, 3]]
    """
    m = as_tensor("flip", m)
    if axis is None:
        return m[(_REVERSED,) * m.ndim]
    axes = shapes.as_axes("flip", axis, m.ndim)
    return m[tuple([_REVERSED if each in axes else slice(None) for each in range(m.ndim)])]


@prefix_errors
def fliplr(m: TensorLike) -> VkTensor:
    """A view in reverse order along the second axis."""
    return flip(m, 1)


@prefix_errors
def flipud(m: TensorLike) -> VkTensor:
    """A view in reverse order along the first axis."""
    return flip(m, 0)


def rot90(m: TensorLike, k: SupportsIndex = 1, axes: ShapeLike = (0, 1)) -> VkTensor:
    """A view rotated `k` times by 90 degrees, from the first of `axes` towards the second."""
    x, quarter_turns = as_tensor("rot90", m), shapes.as_int("rot90", "k", k) % 4
    plane = shapes.as_axes("rot90", axes, x.ndim)
    if len(plane) != 2:
        raise ValueError(f"rot90: axes {axes} must be two")
    axes_to_flip = {0: (), 1: plane[1:], 2: plane, 3: plane[:1]}[quarter_turns]
    flipped = flip(x, axes_to_flip)
    return flipped.swapaxes(*plane) if quarter_turns % 2 else flipped


@accepts_non_numeric
def broadcast_to(array: TensorLike, shape: ShapeLike, subok: bool = False) -> VkTensor:
    """A read-only view that repeats `array` along new leading axes and along axes of size 1.

    >>> vk.broadcast_to([1, 2], (2, 2)).tolist()
    [[1, 2], [1, 2]]
    """
    op = "broadcast_to"
    return views.broadcast_to(op, as_tensor(op, array), shapes.as_shape(op, shape))


def broadcast_arrays(*arrays: TensorLike, subok: bool = False) -> tuple[VkTensor, ...]:
    """The arrays in their common shape: unchanged if they have it, else as read-only views."""
    op = "broadcast_arrays"
    tensors = as_tensors(op, *arrays)
    shape = shapes.broadcast(op, *(x.shape for x in tensors))
    return tuple(x if x.shape == shape else views.broadcast_to(op, x, shape) for x in tensors)


def broadcast_shapes(*sizes: ShapeLike) -> Shape:
    """The shape that all of these broadcast to, which is `()` if there are none."""
    op = "broadcast_shapes"
    return shapes.broadcast(op, *(shapes.as_shape(op, shape) for shape in sizes))
