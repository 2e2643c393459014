"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions.

Bools and integers are computed as floats, as in NumPy. Results are within 4 ULP. On a branch cut,
the sign of a complex operand's zero part chooses the side.
"""

from vkarray._api.arguments import TensorLike
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


def sqrt(x: TensorLike, /) -> VkTensor:
    """The square root. NaN for a negative real `x`; a complex root has a real part >= 0."""
    return ops.sqrt(x)


def exp(x: TensorLike, /) -> VkTensor:
    """`e ** x`. It overflows to infinity and underflows to 0."""
    return ops.exp(x)


def expm1(x: TensorLike, /) -> VkTensor:
    """`exp(x) - 1`, accurate for `x` near 0."""
    return ops.expm1(x)


def log(x: TensorLike, /) -> VkTensor:
    """The natural logarithm: -inf at 0, and NaN for a negative real `x`, along the complex cut."""
    return ops.log(x)


def log1p(x: TensorLike, /) -> VkTensor:
    """`log(1 + x)`, accurate for `x` near 0. It is -inf at -1, and NaN for a real `x` below."""
    return ops.log1p(x)


def log2(x: TensorLike, /) -> VkTensor:
    """The logarithm to base 2, exact on powers of 2. Its edge cases are those of `log`."""
    return ops.log2(x)


def log10(x: TensorLike, /) -> VkTensor:
    """The logarithm to base 10, exact on powers of 10. Its edge cases are those of `log`."""
    return ops.log10(x)


def logaddexp(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """`log(exp(x1) + exp(x2))` of real operands, without overflow."""
    return ops.logaddexp(x1, x2)


def sin(x: TensorLike, /) -> VkTensor:
    """The sine of `x` radians, accurate however large `x` is. NaN for an infinity."""
    return ops.sin(x)


def cos(x: TensorLike, /) -> VkTensor:
    """The cosine of `x` radians, accurate however large `x` is. NaN for an infinity."""
    return ops.cos(x)


def tan(x: TensorLike, /) -> VkTensor:
    """The tangent of `x` radians, accurate however large `x` is. NaN for an infinity."""
    return ops.tan(x)


def asin(x: TensorLike, /) -> VkTensor:
    """The arcsine, within ±π/2. NaN for a real `x` outside [-1, 1], along the complex cuts."""
    return ops.asin(x)


def acos(x: TensorLike, /) -> VkTensor:
    """The arccosine, from 0 to π. NaN for a real `x` outside [-1, 1], along the complex cuts."""
    return ops.acos(x)


def atan(x: TensorLike, /) -> VkTensor:
    """The arctangent, within ±π/2. The complex cuts lie on the imaginary axis beyond ±1j."""
    return ops.atan(x)


def atan2(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """The angle of the point (`x2`, `x1`), within ±π. The signs of zeros choose the quadrant."""
    return ops.atan2(x1, x2)


def sinh(x: TensorLike, /) -> VkTensor:
    """The hyperbolic sine. It overflows only where the result does."""
    return ops.sinh(x)


def cosh(x: TensorLike, /) -> VkTensor:
    """The hyperbolic cosine. It overflows only where the result does."""
    return ops.cosh(x)


def tanh(x: TensorLike, /) -> VkTensor:
    """The hyperbolic tangent. It reaches ±1 for a large `x`, without overflow."""
    return ops.tanh(x)


def asinh(x: TensorLike, /) -> VkTensor:
    """The inverse hyperbolic sine. The complex cuts lie on the imaginary axis beyond ±1j."""
    return ops.asinh(x)


def acosh(x: TensorLike, /) -> VkTensor:
    """The inverse hyperbolic cosine. NaN for a real `x` below 1, along the complex cut."""
    return ops.acosh(x)


def atanh(x: TensorLike, /) -> VkTensor:
    """The inverse hyperbolic tangent: infinite at ±1, and NaN for a real `x` beyond."""
    return ops.atanh(x)
