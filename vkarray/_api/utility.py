"""Utility functions."""

from typing import SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import stored
from vkarray._api.reducing import AxesLike, masked, reduced
from vkarray._core import shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["all", "any", "diff"]


def all(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> VkTensor:
    """Whether no element over `axis` is zero. NaN counts as true, and no elements give `True`."""
    return stored("all", reduced("all", masked("all", a, where, True), axis, keepdims), out)


def any(
    a: TensorLike,
    axis: AxesLike = None,
    out: VkTensor | None = None,
    keepdims: bool = False,
    *,
    where: TensorLike = True,
) -> VkTensor:
    """Whether some element over `axis` is not zero. NaN counts, and no elements give `False`."""
    return stored("any", reduced("any", masked("any", a, where, False), axis, keepdims), out)


def diff(
    a: TensorLike,
    n: SupportsIndex = 1,
    axis: SupportsIndex = -1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> VkTensor:
    """Each element less the one before it along `axis`, `n` times over. For bool, `!=`.

    `prepend` and `append` first join the ends of that axis; a number fills one slice. The result is
    `n` shorter than the joined tensor, or empty, and has its promoted dtype. Integers wrap.
    """
    a = as_tensor("diff", a)
    ends = [None if end is None else as_tensor("diff", end, a.device) for end in (prepend, append)]
    return ops.diff(
        a, *ends, axis=shapes.as_int("diff", "axis", axis), n=shapes.as_int("diff", "n", n)
    )
