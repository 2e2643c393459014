"""The ufuncs of `scipy.special`.

Results are in single precision if that can hold every operand, and in double precision otherwise.
"""

from __future__ import annotations

from vkarray._api.arguments import TensorLike
from vkarray._api.ufuncs.classes import Binary, Ternary, Unary
from vkarray._api.ufuncs.ufunc_calls import promote_operands
from vkarray._kernels.ufuncs.special import UFUNC_SPECS
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "beta", "betainc", "betaln", "digamma", "entr", "erf", "erfc", "erfcinv", "erfcx", "erfinv",
    "expit", "gamma", "gammainc", "gammaincc", "gammaln", "i0", "i0e", "i1", "i1e", "j0", "j1",
    "log_expit", "log_ndtr", "logit", "ndtr", "ndtri", "psi", "rel_entr", "xlog1py", "xlogy",
    "y0", "y1",
]  # fmt: skip


def _unary(name: str, doc: str) -> Unary:
    return Unary(name, doc, model=UFUNC_SPECS[name])


def _binary(name: str, doc: str) -> Binary:
    return Binary(name, doc, model=UFUNC_SPECS[name])


erf = _unary("erf", "The error function, of real or complex numbers.")
erfc = _unary("erfc", "`1 - erf(x)`, accurate where that is tiny. Takes complex numbers too.")
erfcx = _unary("erfcx", "`exp(x**2) * erfc(x)`, real or complex, which decays only like `1 / x`.")
erfinv = _unary("erfinv", "The inverse of `erf`: infinite at -1 and 1, and NaN outside them.")
erfcinv = _unary("erfcinv", "The inverse of `erfc`: infinite at 0 and 2, and NaN outside them.")
ndtr = _unary(
    "ndtr", "The standard normal distribution function, accurate in its tail. `x` may be complex."
)
log_ndtr = _unary("log_ndtr", "`log(ndtr(x))`, accurate in both tails. `x` may be complex.")
ndtri = _unary(
    "ndtri",
    """The inverse of `ndtr`: infinite at 0 and 1, and NaN outside them.

    >>> [round(z, 2) for z in vk.scipy.special.ndtri([0.0, 0.5, 0.975]).tolist()]
    [-inf, 0.0, 1.96]
    """,
)

expit = _unary("expit", "The logistic function `1 / (1 + exp(-x))`, which never overflows.")
log_expit = _unary("log_expit", "`log(expit(x))`, accurate where `expit` rounds to 0 or 1.")
logit = _unary("logit", "`log(x / (1 - x))`: infinite at 0 and 1, and NaN outside them.")
xlogy = _binary("xlogy", "`x1 * log(x2)`, but 0 where `x1` is 0 and `x2` is not NaN.")
xlog1py = _binary("xlog1py", "`x1 * log1p(x2)`, but 0 where `x1` is 0 and `x2` is not NaN.")
entr = _unary("entr", "`-x * log(x)`, a term of an entropy: 0 at 0, and -inf below it.")
rel_entr = _binary(
    "rel_entr",
    """`x1 * log(x1 / x2)`, a term of a Kullback-Leibler divergence.

    It is 0 where `x1` is 0 and `x2` is not negative, and otherwise inf unless both are positive.
    """,
)

gamma = _unary(
    "gamma",
    """The gamma function, of real or complex numbers. It is NaN at the negative integers.

    >>> vk.scipy.special.gamma([0.0, 5.0, -1.0]).tolist()
    [inf, 24.0, nan]
    """,
)
gammaln = _unary(
    "gammaln", "`log(abs(gamma(x)))`: infinity at 0 and the negative integers, -inf at -inf."
)
psi = digamma = _unary(
    "digamma",
    "The derivative of `log(gamma(x))`, real or complex: -inf at 0, NaN at the negative integers.",
)
beta = _binary(
    "beta", "`gamma(x1) * gamma(x2) / gamma(x1 + x2)`, which overflows only if the result does."
)
betaln = _binary("betaln", "`log(abs(beta(x1, x2)))`, accurate for large arguments too.")
gammainc = _binary(
    "gammainc",
    """The regularised lower incomplete gamma function, with the shape `x1`, up to `x2`.

    It is NaN if either is negative, or if both are 0 or both infinite.

    >>> [round(p, 4) for p in vk.scipy.special.gammainc([1.0, 1e9], [1.0, 1e9]).tolist()]
    [0.6321, 0.5]
    """,
)
gammaincc = _binary("gammaincc", "`1 - gammainc(x1, x2)`, accurate where that is tiny.")
betainc = Ternary(
    "betainc",
    """The regularised incomplete beta function, with the shapes `x1` and `x2`, up to `x3`.

    It is NaN if a shape is negative, if both are 0 or both infinite, or if `x3` is outside [0, 1].

    >>> [round(p, 4) for p in vk.scipy.special.betainc(2.0, 3.0, [0.0, 0.5, 1.0]).tolist()]
    [0.0, 0.6875, 1.0]
    """,
    model=UFUNC_SPECS["betainc"],
)


def _i0(x: TensorLike) -> VkTensor:
    """The operator has NumPy's dtypes, so its operand is first cast to SciPy's."""
    return ops.i0(*promote_operands(i0._loop, [x]))


j0 = _unary("j0", "The Bessel function of the first kind and order 0. It is NaN at infinity.")
j1 = _unary("j1", "The Bessel function of the first kind and order 1. It is NaN at infinity.")
y0 = _unary("y0", "The Bessel function of the second kind and order 0: -inf at 0, NaN below it.")
y1 = _unary("y1", "The Bessel function of the second kind and order 1: -inf at 0, NaN below it.")
i0: Unary = Unary(
    "i0", "The modified Bessel function of order 0. It is inf at infinity.", _i0, UFUNC_SPECS["i1"]
)
i1 = _unary("i1", "The modified Bessel function of order 1. It is infinite at infinity.")
i0e = _unary("i0e", "`exp(-abs(x)) * i0(x)`, which never overflows.")
i1e = _unary("i1e", "`exp(-abs(x)) * i1(x)`, which never overflows.")
