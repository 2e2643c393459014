"""Searching functions."""

from vkarray._api.arguments import TensorLike
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["where"]


def where(condition: TensorLike, x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1` where `condition` is true and `x2` elsewhere, all three broadcast together."""
    return ops.where(condition, x1, x2)
