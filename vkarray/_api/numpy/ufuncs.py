"""NumPy's ufuncs that the standard lacks, and its names for those that the standard has."""

import math

from vkarray._api import arithmetic, bitwise, floating, transcendental
from vkarray._api.operands import as_scalar, converted
from vkarray._api.ufunc import Binary, Paired, Unary, ufunc
from vkarray._core import dtypes
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "absolute",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "bitwise_count",
    "bitwise_not",
    "cbrt",
    "conjugate",
    "deg2rad",
    "degrees",
    "divmod",
    "exp2",
    "fabs",
    "float_power",
    "fmax",
    "fmin",
    "fmod",
    "frexp",
    "gcd",
    "heaviside",
    "invert",
    "lcm",
    "ldexp",
    "left_shift",
    "logaddexp2",
    "mod",
    "modf",
    "power",
    "rad2deg",
    "radians",
    "right_shift",
    "rint",
    "spacing",
    "true_divide",
    "ufunc",
]

absolute = arithmetic.abs
mod = arithmetic.remainder
power = arithmetic.pow
true_divide = arithmetic.divide
bitwise_not = invert = bitwise.bitwise_invert
left_shift = bitwise.bitwise_left_shift
right_shift = bitwise.bitwise_right_shift
conjugate = floating.conj
arccos = transcendental.acos
arccosh = transcendental.acosh
arcsin = transcendental.asin
arcsinh = transcendental.asinh
arctan = transcendental.atan
arctan2 = transcendental.atan2
arctanh = transcendental.atanh

bitwise_count = Unary("bitwise_count", "How many bits are set in `abs(x)`, as uint8.")
cbrt = Unary("cbrt", "The real cube root, with the sign of `x`. It is exact on cubes.")
exp2 = Unary("exp2", "`2 ** x`, exact for a whole `x`.")
fmod = Binary("fmod", "The exact remainder with the sign of `x1`. Modulo zero is 0 or NaN.")
gcd = Binary("gcd", "The greatest common divisor of the magnitudes of integers.")
lcm = Binary("lcm", "The least common multiple of the magnitudes of integers. It wraps.")


def _wide(x: VkTensor) -> VkTensor:
    """NumPy computes float16 in float32, and rounds once."""
    return converted(x, dtypes.accumulator(x.dtype))


def _like(result: VkTensor, x: VkTensor) -> VkTensor:
    return as_scalar(converted(result, x.dtype))


@Unary.composed
def fabs(x: VkTensor) -> VkTensor:
    """The magnitude of a real number, as a float."""
    return ops.abs(x)


@Unary.composed
def rint(x: VkTensor) -> VkTensor:
    """The nearest whole number, and the even one on a tie, as a float."""
    return ops.round(x)


@Binary.composed
def float_power(x1: VkTensor, x2: VkTensor) -> VkTensor:
    """`x1 ** x2` in float64 or complex128, so that an integer may have a negative exponent."""
    return ops.pow(x1, x2)


@Unary.composed
def deg2rad(x: VkTensor) -> VkTensor:
    """Degrees as radians."""
    return _like(_wide(x) * (math.pi / 180), x)


@Unary.composed
def rad2deg(x: VkTensor) -> VkTensor:
    """Radians as degrees."""
    wide = _wide(x)
    return _like(wide * (180 / wide.dtype.type(math.pi)), x)


radians = deg2rad
degrees = rad2deg


@Binary.composed
def fmax(x1: VkTensor, x2: VkTensor) -> VkTensor:
    """The larger of each pair. Beside a NaN it is the other."""
    return ops.where(ops.isnan(x2) | (x1 >= x2), x1, x2)


@Binary.composed
def fmin(x1: VkTensor, x2: VkTensor) -> VkTensor:
    """The smaller of each pair. Beside a NaN it is the other."""
    return ops.where(ops.isnan(x2) | (x1 <= x2), x1, x2)


@Binary.composed
def heaviside(x1: VkTensor, x2: VkTensor) -> VkTensor:
    """0 for a negative `x1`, `x2` for zero, 1 for a positive one, and NaN for NaN."""
    side = ops.sign(x1)
    return ops.where(side == 0, x2, ops.maximum(side, 0))


@Binary.composed
def logaddexp2(x1: VkTensor, x2: VkTensor) -> VkTensor:
    """`log2(2**x1 + 2**x2)` without overflow. Near 0 its error is that of a result near 1."""
    a, b = _wide(x1), _wide(x2)
    gap = ops.where(a == b, 0, ops.abs(a - b))  # equal infinities have no difference
    return _like(ops.maximum(a, b) + ops.log1p(ops.exp2(-gap)) * math.log2(math.e), x1)


@Unary.composed
def spacing(x: VkTensor) -> VkTensor:
    """The step from `x` to the next float away from zero. NaN for an infinity."""
    toward: VkTensor | float = math.inf  # NumPy's float16 always steps upward
    if x.dtype != dtypes.FLOAT16:
        toward = ops.copysign(math.inf, ops.sign(x))
    step = ops.nextafter(x, toward) - x
    return ops.where(ops.isinf(x), math.nan, step)


@Binary.composed
def ldexp(x1: VkTensor, x2: VkTensor) -> VkTensor:
    """`x1 * 2**x2` for an integer `x2`, exact unless the result is out of the normal range."""
    if x2.dtype != dtypes.INT32:
        x2 = converted(ops.clip(x2, -(1 << 30), 1 << 30), dtypes.INT32)
    return ops._ldexp(x1, x2)


@Paired.composed
def frexp(x: VkTensor) -> tuple[VkTensor, VkTensor]:
    """A fraction of magnitude in [0.5, 1) and an int32 exponent of 2, whose product is `x`.

    Zeros, infinities and NaN are their own fraction, with the exponent 0.
    """
    return ops._fraction(x), ops._exponent(x)


@Paired.composed
def modf(x: VkTensor) -> tuple[VkTensor, VkTensor]:
    """The fractional part and the whole part, both with the sign of `x`."""
    whole = ops.trunc(x)
    return ops.copysign(ops.where(ops.isinf(x), 0, x - whole), x), whole


@Paired.composed
def divmod(x1: VkTensor, x2: VkTensor) -> tuple[VkTensor, VkTensor]:
    """`x1 // x2` and `x1 % x2`."""
    return x1 // x2, x1 % x2
