"""Rounding, signs, classification and the parts of complex numbers."""

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "ceil",
    "conj",
    "copysign",
    "floor",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "nextafter",
    "real",
    "round",
    "sign",
    "signbit",
    "trunc",
]


def ceil(x: TensorLike, /) -> VkTensor:
    """The least whole number that is not below `x`, in the dtype of `x`. `ceil(-0.5)` is -0."""
    return ops.ceil(x)


def floor(x: TensorLike, /) -> VkTensor:
    """The greatest whole number that is not above `x`, in the dtype of `x`."""
    return ops.floor(x)


def trunc(x: TensorLike, /) -> VkTensor:
    """The whole part of `x`, with its sign and dtype."""
    return ops.trunc(x)


def round(x: TensorLike, /) -> VkTensor:
    """The nearest whole number, and the even one on a tie. Complex parts round separately."""
    return ops.round(x)


def isnan(x: TensorLike, /) -> VkTensor:
    """Whether each element, or either part of a complex one, is NaN."""
    return ops.isnan(x)


def isinf(x: TensorLike, /) -> VkTensor:
    """Whether each element, or either part of a complex one, is infinite."""
    return ops.isinf(x)


def isfinite(x: TensorLike, /) -> VkTensor:
    """Whether each element, in both parts if it is complex, is neither infinite nor NaN."""
    return ops.isfinite(x)


def sign(x: TensorLike, /) -> VkTensor:
    """-1, 0, 1 or NaN. A complex number gives `x / abs(x)`, or 0 for zero."""
    return ops.sign(x)


def signbit(x: TensorLike, /) -> VkTensor:
    """Whether the sign bit is set, as it is for -0 and may be for a NaN."""
    return ops.signbit(x)


def copysign(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """The magnitude of `x1` with the sign bit of `x2`."""
    return ops.copysign(x1, x2)


def nextafter(x1: TensorLike, x2: TensorLike, /) -> VkTensor:
    """The next float after `x1` toward `x2`, subnormals included; `x2` if they are equal."""
    return ops.nextafter(x1, x2)


def conj(x: TensorLike, /) -> VkTensor:
    """The complex conjugate, or a copy of a real tensor."""
    return ops.conj(x)


def real(x: TensorLike, /) -> VkTensor:
    """`x.real`: a view of the real parts, or `x` itself if it is not complex."""
    return as_tensor("real", x).real


def imag(x: TensorLike, /) -> VkTensor:
    """`x.imag`: a view of the imaginary parts, or read-only zeros if `x` is not complex."""
    return as_tensor("imag", x).imag
