"""Sorting functions, and the search of what is sorted."""

from typing import SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._core import shapes
from vkarray._tensor import views
from vkarray._tensor.ops import TensorOperator, ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["argsort", "sort"]


def sort(
    x: TensorLike,
    /,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> VkTensor:
    """A copy of `x` sorted along `axis`, or flattened and sorted if `axis` is `None`.

    The sort is always stable, in either direction, and keeps every bit of each element. -0.0 ties
    with 0.0. NaN counts as the largest value, so it comes last, or first if `descending`. Complex
    numbers go by real part and then imaginary part, with those that hold a NaN at the end.
    """
    return _sorted("sort", ops.sort, as_tensor("sort", x), axis, descending)


def argsort(
    x: TensorLike,
    /,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> VkTensor:
    """The indices along `axis` that put `x` in the order that `sort` gives.

    Ties keep their order in either direction. A 0-d tensor counts as one element, as in NumPy.
    """
    x = as_tensor("argsort", x)
    return _sorted("argsort", ops.argsort, x if x.ndim else x.reshape(1), axis, descending)


def _sorted(
    op: str, operator: TensorOperator, x: VkTensor, axis: SupportsIndex | None, descending: bool
) -> VkTensor:
    if axis is None:
        # A view of a texture would move it.
        x, axis = views.reshape(x, -1, copy=True if x.extents else None), 0
    return operator(x, axis=shapes.as_axis(op, axis, x.ndim), descending=bool(descending))
