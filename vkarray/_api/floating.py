"""Rounding, signs, classification and the parts of complex numbers."""

from typing import SupportsIndex

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_scalar, converted, stored
from vkarray._api.ufunc import Binary, Unary
from vkarray._core import dtypes, shapes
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


ceil = Unary(
    "ceil", "The least whole number that is not below `x`, in the dtype of `x`. `ceil(-0.5)` is -0."
)
floor = Unary("floor", "The greatest whole number that is not above `x`, in the dtype of `x`.")
trunc = Unary("trunc", "The whole part of `x`, with its sign and dtype.")
isnan = Unary("isnan", "Whether each element, or either part of a complex one, is NaN.")
isinf = Unary("isinf", "Whether each element, or either part of a complex one, is infinite.")
isfinite = Unary(
    "isfinite", "Whether each element, in both parts if it is complex, is neither infinite nor NaN."
)
sign = Unary("sign", "-1, 0, 1 or NaN. A complex number gives `x / abs(x)`, or 0 for zero.")
signbit = Unary("signbit", "Whether the sign bit is set, as it is for -0 and may be for a NaN.")
copysign = Binary("copysign", "The magnitude of `x1` with the sign bit of `x2`.")
nextafter = Binary(
    "nextafter",
    "The next float after `x1` toward `x2`, subnormals included; `x2` if they are equal.",
)
conj = Unary("conj", "The complex conjugate, or a copy of a real tensor.")


def real(val: TensorLike) -> VkTensor:
    """`val.real`: a view of the real parts, or `val` itself if it is not complex."""
    return as_tensor("real", val).real


def imag(val: TensorLike) -> VkTensor:
    """`val.imag`: a view of the imaginary parts, or read-only zeros if `val` is not complex."""
    return as_tensor("imag", val).imag


def round(a: TensorLike, decimals: SupportsIndex = 0, out: VkTensor | None = None) -> VkTensor:
    """The nearest multiple of `10 ** -decimals`, and the even one on a tie.

    As in NumPy, `a` is scaled, rounded and scaled back in its own dtype, and complex parts apart.
    """
    digits = shapes.as_int("round", "decimals", decimals)
    result = _round_to(as_tensor("round", a), digits) if digits else ops.round(a)
    return result if out is None else stored("round", result, out)


def _round_to(x: VkTensor, digits: int) -> VkTensor:
    dtypes.require_kind("round", "a tensor rounded to decimals", x.dtype, "iufc")
    if x.dtype.kind == "c":
        result = x.copy()
        result.real, result.imag = _round_to(x.real, digits), _round_to(x.imag, digits)
        return as_scalar(result)
    if x.dtype.kind != "f" and digits > 0:
        return ops.round(x)
    scale = float(f"1e{abs(digits)}")
    result = ops.round(x * scale) / scale if digits > 0 else ops.round(x / scale) * scale
    return as_scalar(converted(result, x.dtype))
