"""Bitwise functions of integers and bools, and logical functions of any dtype."""

from vkarray._api.arguments import TensorLike
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
]


def bitwise_and(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 & x2`."""
    return ops.bitwise_and(x1, x2)


def bitwise_or(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 | x2`."""
    return ops.bitwise_or(x1, x2)


def bitwise_xor(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 ^ x2`."""
    return ops.bitwise_xor(x1, x2)


def bitwise_invert(x: TensorLike, /) -> VkTensor:
    """`~x`."""
    return ops.bitwise_invert(x)


def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 << x2`. A negative count, or one of the dtype's width or more, gives 0."""
    return ops.bitwise_left_shift(x1, x2)


def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 >> x2`, keeping the sign. A negative or oversized count gives 0, or -1 if `x1 < 0`."""
    return ops.bitwise_right_shift(x1, x2)


def logical_and(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """Whether both are true. Any number but zero is true, NaN included."""
    return ops.logical_and(x1, x2)


def logical_or(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """Whether either is true."""
    return ops.logical_or(x1, x2)


def logical_xor(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """Whether exactly one is true."""
    return ops.logical_xor(x1, x2)


def logical_not(x: TensorLike, /) -> VkTensor:
    """Whether each element is false, or zero."""
    return ops.logical_not(x)
