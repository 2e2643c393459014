"""Utility functions."""

from typing import SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.statistical import AxesLike, reduced
from vkarray._core import shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["all", "any", "diff"]


def all(x: TensorLike, /, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """Whether no element over `axis` is zero. NaN counts as true, and no elements give `True`."""
    return reduced("all", x, axis, keepdims)


def any(x: TensorLike, /, axis: AxesLike = None, *, keepdims: bool = False) -> VkTensor:
    """Whether some element over `axis` is not zero. NaN counts, and no elements give `False`."""
    return reduced("any", x, axis, keepdims)


def diff(
    x: TensorLike,
    /,
    n: SupportsIndex = 1,
    axis: SupportsIndex = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> VkTensor:
    """Each element less the one before it along `axis`, `n` times over. For bool, `!=`.

    `prepend` and `append` first join the ends of that axis; a number fills one slice. The result is
    `n` shorter than the joined tensor, or empty, and has its promoted dtype. Integers wrap.
    """
    x = as_tensor("diff", x)
    ends = [None if end is None else as_tensor("diff", end, x.device) for end in (prepend, append)]
    return ops.diff(
        x, *ends, axis=shapes.as_int("diff", "axis", axis), n=shapes.as_int("diff", "n", n)
    )
