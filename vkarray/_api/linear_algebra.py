"""Products of matrices, vectors and tensors."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensors
from vkarray._core import shapes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["matmul", "tensordot", "vecdot"]


def matmul(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """The matrix product over the last two axes, as `x1 @ x2`. The other axes broadcast.

    A 1-D `x1` is a row and a 1-D `x2` a column, and the result lacks that axis. An empty inner axis
    gives zeros. Integers wrap, bools use "and" and "or", and float16 is summed in float32.
    """
    return ops.matmul(*as_tensors("matmul", x1, x2))


def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: SupportsIndex = -1) -> VkTensor:
    """The sum of `conj(x1) * x2` along `axis`, with the arithmetic of `matmul`.

    `axis` counts within each operand and must have one size in both. The other axes broadcast.
    """
    return ops.vecdot(*as_tensors("vecdot", x1, x2), axis=shapes.as_int("vecdot", "axis", axis))


def tensordot(
    x1: TensorLike,
    x2: TensorLike,
    /,
    axes: SupportsIndex | Sequence[SupportsIndex | Sequence[SupportsIndex]] = 2,
) -> VkTensor:
    """The sum of products over pairs of axes, with the arithmetic of `matmul`.

    `axes` is the axes of `x1` and those of `x2` to pair them with, or a count n for the last n of
    `x1` and the first n of `x2`. The result has the other axes of `x1`, then those of `x2`.
    """
    given: Sequence[object]
    if isinstance(axes, Iterable) and getattr(axes, "ndim", 1) != 0:
        given = list(axes)
        if len(given) != 2:
            raise ValueError(f"tensordot: axes must be a count or a pair of axes, not {axes!r}")
    else:
        count = shapes.as_int("tensordot", "axes", axes)
        if not 0 <= count <= shapes.MAX_RANK:
            raise ValueError(f"tensordot: cannot sum over {count} axes")
        given = range(-count, 0), range(count)
    pairs = tuple(shapes.as_ints("tensordot", "axes", each) for each in given)
    return ops.tensordot(*as_tensors("tensordot", x1, x2), axes=pairs)
