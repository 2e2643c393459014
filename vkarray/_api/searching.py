"""Searching functions."""

from typing import SupportsIndex, overload

from vkarray._api.arguments import TensorLike
from vkarray._api.indexing import nonzero
from vkarray._api.labels import takes_labels
from vkarray._api.operands import stored
from vkarray._api.reducing import AxesLike, reduced
from vkarray._core import shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["argmax", "argmin", "count_nonzero", "where"]


def _position(
    op: str, x: TensorLike, axis: SupportsIndex | None, out: VkTensor | None, keepdims: bool
) -> VkTensor:
    result = reduced(op, x, None if axis is None else shapes.as_int(op, "axis", axis), keepdims)
    return result if out is None else stored(op, result, out)


def argmax(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    out: VkTensor | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The index of the first greatest value along `axis`, or in the flattened tensor.

    The first NaN wins, if there is one. An empty axis is a `ValueError`.
    """
    return _position("argmax", a, axis, out, keepdims)


def argmin(
    a: TensorLike,
    axis: SupportsIndex | None = None,
    out: VkTensor | None = None,
    *,
    keepdims: bool = False,
) -> VkTensor:
    """The index of the first least value along `axis`, or in the flattened tensor.

    The first NaN wins, if there is one. An empty axis is a `ValueError`.
    """
    return _position("argmin", a, axis, out, keepdims)


def count_nonzero(a: TensorLike, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """How many elements over `axis` are not zero, as int64. NaN counts."""
    return reduced("count_nonzero", a, axis, keepdims)


@overload
def where(condition: TensorLike, /) -> tuple[VkTensor, ...]: ...
@overload
def where(condition: TensorLike, x1: TensorLike, x2: TensorLike, /) -> VkTensor: ...
@takes_labels
def where(
    condition: TensorLike, x1: TensorLike | None = None, x2: TensorLike | None = None, /
) -> VkTensor | tuple[VkTensor, ...]:
    """`x1` where `condition` is true and `x2` elsewhere, all three broadcast together.

    With only a condition it is `nonzero(condition)`.
    """
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where: give both x1 and x2, or neither")
    return ops.where(condition, x1, x2)
