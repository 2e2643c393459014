"""Elementwise arithmetic and comparisons. Operands broadcast, and promote as in NumPy 2.

Complex numbers are ordered by their real parts, then by their imaginary parts.
"""

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._tensor.ops import compare, ops, power
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "abs",
    "add",
    "clip",
    "divide",
    "equal",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "less",
    "less_equal",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "positive",
    "pow",
    "reciprocal",
    "remainder",
    "square",
    "subtract",
]


def add(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 + x2`. Integers wrap."""
    return ops.add(x1, x2)


def subtract(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 - x2`. Integers wrap."""
    return ops.subtract(x1, x2)


def multiply(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 * x2`. Integers wrap."""
    return ops.multiply(x1, x2)


def divide(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 / x2`. Integers are divided as floats."""
    return ops.divide(x1, x2)


def square(x: TensorLike, /) -> VkTensor:
    """`x * x`. Integers wrap."""
    return ops.square(x)


def reciprocal(x: TensorLike, /) -> VkTensor:
    """`1 / x` in the dtype of `x`, so that for integers it is cut toward zero."""
    return ops.reciprocal(x)


def hypot(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`sqrt(x1**2 + x2**2)` with no overflow on the way. Infinite if either is, even beside NaN."""
    return ops.hypot(x1, x2)


def floor_divide(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 // x2`. An integer divided by zero is 0; an infinite operand gives `x1 / x2`."""
    return ops.floor_divide(x1, x2)


def remainder(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 % x2`, exact, with the sign of `x2`. Modulo zero is 0 for integers and NaN for floats."""
    return ops.remainder(x1, x2)


def pow(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 ** x2`.

    An integer to a negative integer power raises `ValueError`: at the call for a number, and no
    later than the next read for a tensor.
    """
    return power(x1, x2)


def positive(x: TensorLike, /) -> VkTensor:
    """`+x`, a copy."""
    return ops.positive(x)


def negative(x: TensorLike, /) -> VkTensor:
    """`-x`. Integers wrap."""
    return ops.negative(x)


def abs(x: TensorLike, /) -> VkTensor:
    """The magnitude. The lowest value of a signed integer stays as it is."""
    return ops.abs(x)


def maximum(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """The larger of each pair, or NaN if either is."""
    return ops.maximum(x1, x2)


def minimum(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """The smaller of each pair, or NaN if either is."""
    return ops.minimum(x1, x2)


def clip(
    x: TensorLike, /, min: TensorLike | None = None, max: TensorLike | None = None
) -> VkTensor:
    """`minimum(maximum(x, min), max)`, where `None` is no bound. It is NaN if any of the three is.

    A Python integer beyond the range of an integer `x` is no bound either, on its own side.
    """
    device = next((each.device for each in (min, max) if isinstance(each, VkTensor)), None)
    x = as_tensor("clip", x, device)
    if x.dtype.kind in "iu":
        min = None if type(min) is int and min <= np.iinfo(x.dtype).min else min
        max = None if type(max) is int and max >= np.iinfo(x.dtype).max else max
    if max is not None:
        return ops.clip(x, x if min is None else min, max)
    try:
        return x.copy() if min is None else ops.maximum(x, min)
    except (OverflowError, TypeError, ValueError) as error:
        raise type(error)(str(error).replace("maximum", "clip", 1)) from None


def equal(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 == x2`. NaN equals nothing."""
    return compare("equal", x1, x2)


def not_equal(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 != x2`."""
    return compare("not_equal", x1, x2)


def less(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 < x2`."""
    return compare("less", x1, x2)


def less_equal(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 <= x2`."""
    return compare("less_equal", x1, x2)


def greater(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 > x2`."""
    return compare("greater", x1, x2)


def greater_equal(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`x1 >= x2`."""
    return compare("greater_equal", x1, x2)
