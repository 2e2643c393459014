"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions.

Bools and integers are computed as floats, as in NumPy. Results are within 4 ULP. On a branch cut,
the sign of a complex operand's zero part chooses the side.
"""

from vkarray._api.ufunc import Binary, Unary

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


sqrt = Unary(
    "sqrt", "The square root. NaN for a negative real `x`; a complex root has a real part >= 0."
)
exp = Unary("exp", "`e ** x`. It overflows to infinity and underflows to 0.")
expm1 = Unary("expm1", "`exp(x) - 1`, accurate for `x` near 0.")
log = Unary(
    "log",
    "The natural logarithm: -inf at 0, and NaN for a negative real `x`, along the complex cut.",
)
log1p = Unary(
    "log1p",
    "`log(1 + x)`, accurate for `x` near 0. It is -inf at -1, and NaN for a real `x` below.",
)
log2 = Unary(
    "log2", "The logarithm to base 2, exact on powers of 2. Its edge cases are those of `log`."
)
log10 = Unary(
    "log10", "The logarithm to base 10, exact on powers of 10. Its edge cases are those of `log`."
)
logaddexp = Binary("logaddexp", "`log(exp(x1) + exp(x2))` of real operands, without overflow.")
sin = Unary("sin", "The sine of `x` radians, accurate however large `x` is. NaN for an infinity.")
cos = Unary("cos", "The cosine of `x` radians, accurate however large `x` is. NaN for an infinity.")
tan = Unary(
    "tan", "The tangent of `x` radians, accurate however large `x` is. NaN for an infinity."
)
asin = Unary(
    "asin", "The arcsine, within ±π/2. NaN for a real `x` outside [-1, 1], along the complex cuts."
)
acos = Unary(
    "acos",
    "The arccosine, from 0 to π. NaN for a real `x` outside [-1, 1], along the complex cuts.",
)
atan = Unary(
    "atan", "The arctangent, within ±π/2. The complex cuts lie on the imaginary axis beyond ±1j."
)
atan2 = Binary(
    "atan2",
    "The angle of the point (`x2`, `x1`), within ±π. The signs of zeros choose the quadrant.",
)
sinh = Unary("sinh", "The hyperbolic sine. It overflows only where the result does.")
cosh = Unary("cosh", "The hyperbolic cosine. It overflows only where the result does.")
tanh = Unary("tanh", "The hyperbolic tangent. It reaches ±1 for a large `x`, without overflow.")
asinh = Unary(
    "asinh", "The inverse hyperbolic sine. The complex cuts lie on the imaginary axis beyond ±1j."
)
acosh = Unary(
    "acosh", "The inverse hyperbolic cosine. NaN for a real `x` below 1, along the complex cut."
)
atanh = Unary(
    "atanh", "The inverse hyperbolic tangent: infinite at ±1, and NaN for a real `x` beyond."
)
