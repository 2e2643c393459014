"""Utility functions."""

from vkarray._api.arguments import TensorLike
from vkarray._api.statistical import AxesLike, reduced
from vkarray._tensor.tensor import VkTensor

__all__ = ["all", "any"]


def all(x: TensorLike, /, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """Whether no element over `axis` is zero. NaN counts as true, and no elements give `True`."""
    return reduced("all", x, axis, keepdims)


def any(x: TensorLike, /, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """Whether some element over `axis` is not zero. NaN counts, and no elements give `False`."""
    return reduced("any", x, axis, keepdims)
