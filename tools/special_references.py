"""The special functions in mpmath. Where its own are slow or fail to converge, these stand in."""

import itertools
from collections.abc import Callable
from typing import Any

from mpmath import mp

# From this size of the parameters on, the incomplete functions are integrated numerically.
_LARGE = 2000


def _erfc(x: Any) -> Any:
    """erfc, with a clamp or the asymptotic series for large arguments.

    mpmath's own overflows on a huge real, and is slow on a complex number far from the origin.
    """
    if not isinstance(x, mp.mpc):
        return mp.erfc(max(-100, min(x, 100)))
    if abs(x) < 12:
        return 1 - mp.erf(x) if x.real < 1 else mp.erfc(x)
    return mp.exp(-x * x) * _far_erfcx(x) + (1 - mp.sign(x.real))


def _far_erfcx(x: Any) -> Any:
    return mp.fsum(mp.rf(0.5, k) / (-x * x) ** k for k in range(30)) / (x * mp.sqrt(mp.pi))


def _erfcx(x: Any) -> Any:
    if isinstance(x, mp.mpc):
        return mp.exp(x * x) * _erfc(x)
    return _far_erfcx(x) if x > 100 else mp.exp(max(x, -100) ** 2) * _erfc(x)


def _log_ndtr(x: Any) -> Any:
    u = x / mp.sqrt(2)
    if x.real > 0:
        return mp.log1p(-_erfc(u) / 2)
    return mp.log(_erfc(-u) / 2) if isinstance(x, mp.mpc) else mp.log(_erfcx(-u) / 2) - u * u


def _erfcinv(c: Any) -> Any:
    """Newton's method on the logarithm of erfc, which is concave, so that it always converges."""
    if c >= 1:
        return -_erfcinv(2 - c) if c > 1 else mp.zero
    x = mp.sqrt(-mp.log(c * (2 - c)))
    for _ in range(7):
        tail = mp.erfc(x)
        x += mp.log(tail / c) * tail * mp.exp(x * x) * mp.sqrt(mp.pi) / 2
    return x


def _erfinv(y: Any) -> Any:
    return y * mp.sqrt(mp.pi) / 2 if abs(y) < 1e-12 else _erfcinv(1 - y)


def _with_extra_bits(function: Callable[..., Any]) -> Callable[..., Any]:
    """Huge and tiny parameters make terms cancel by about as many bits as their exponents."""

    def call(*args: Any) -> Any:
        with mp.extraprec(max(abs(mp.mag(x)) for x in args[:2] if x)):
            return function(*args)

    return call


def _beta(a: Any, b: Any) -> Any:
    return mp.gamma(a) * mp.gamma(b) * mp.rgamma(a + b)


def _tail(log_density: Callable[[Any], Any], start: Any, step: Any) -> Any:
    """The integral from `start` on, of a density that falls by about e over the first `step`."""
    bits, first = mp.prec, log_density(start)

    def density(t: Any) -> Any:
        with mp.workprec(bits):
            return mp.exp(log_density(start + t * step) - first).real

    if first < -2000:
        return mp.zero
    # A Gaussian's tail is negligible after 12 steps, and an exponential's after 52.
    end = next(t for t in (12, 20, 32, 52) if t == 52 or density(t) < 1e-22)
    with mp.workprec(70):
        integral = mp.quad(density, [0, end], method="gauss-legendre")
    return integral * abs(step) * mp.exp(first)


def _incomplete_gamma(a: Any, x: Any, upper: bool) -> Any:
    log_gamma = mp.loggamma(a)
    if a >= _LARGE:
        step = (1 if x > a else -1) * x / (mp.sqrt(a) + abs(x - a))
        tail = _tail(lambda t: (a - 1) * mp.log(t) - t - log_gamma, x, step)
        return tail if (x > a) == upper else 1 - tail
    if x > 10 * _LARGE:
        return mp.mpf(not upper)
    # The series has positive terms. The upper tail is 1 minus it, so it needs the bits that cancel.
    with mp.extraprec(int(min(1.5 * x, 1200)) if upper and x > a else 0):
        series = mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        lower = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * series
        return 1 - lower if upper else lower


def _lower_beta(a: Any, b: Any, x: Any) -> Any:
    log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    if min(a, b) >= _LARGE:
        step = -x * (1 - x) / (mp.sqrt(a * b / (a + b)) + abs(a - (a + b) * x))
        return _tail(lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - log_beta, x, step)
    # The continued fraction 1 / (1 + d_1 / (1 + d_2 / (1 + ...))), by Lentz's method.
    value, c, d = mp.one, mp.one, mp.zero
    for n in itertools.count(1):
        m, before = n // 2, value
        term = x * (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) / ((a + n - 1) * (a + n))
        c, d = 1 + term / c, 1 / (1 + term * d)
        value *= c * d
        if n % 2 and abs(value / before - 1) < 1e-24 * min(a, 1):
            break
    return mp.exp(a * mp.log(x) + b * mp.log1p(-x) - log_beta) / (a * value)


def _betainc(a: Any, b: Any, x: Any) -> Any:
    if x in (0, 1):
        return x
    if x < (a + 1) / (a + b + 2):
        return _lower_beta(a, b, x)
    return 1 - _lower_beta(b, a, mp.fsub(1, x, exact=True))


def _bessel_i(order: int, x: Any, scaled: bool) -> Any:
    if abs(x) < 1e30:
        return mp.besseli(order, x).real * mp.exp(-abs(x) * scaled)
    return mp.sign(x) ** order * (1 / mp.sqrt(2 * mp.pi * abs(x)) if scaled else mp.mpf("1e400"))


def _clamped_exp(x: Any) -> Any:
    return mp.exp(max(-2000, min(x, 2000)))


EXACT: dict[str, Callable[..., Any]] = {
    "erf": lambda x: mp.erf(x) if abs(x) < 12 else 1 - _erfc(x),
    "erfc": _erfc,
    "erfcx": _erfcx,
    "erfinv": _erfinv,
    "erfcinv": _erfcinv,
    "ndtr": lambda x: _erfc(-x / mp.sqrt(2)) / 2,
    "log_ndtr": _log_ndtr,
    "ndtri": lambda p: -mp.sqrt(2) * _erfcinv(2 * p),
    "expit": lambda x: 1 / (1 + _clamped_exp(-x)),
    "log_expit": lambda x: min(x, 0) - mp.log1p(_clamped_exp(-abs(x))),
    "logit": lambda p: mp.log(p / (1 - p)),
    "xlogy": lambda x, y: x * mp.log(y),
    "xlog1py": lambda x, y: x * mp.log1p(y),
    "entr": lambda x: -x * mp.log(x),
    "rel_entr": lambda x, y: x * mp.log(x / y),
    "gamma": mp.gamma,
    "gammaln": lambda x: mp.loggamma(x).real,
    "digamma": lambda x: (
        mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x) if x.real < -1 else mp.digamma(x)
    ),
    "beta": _with_extra_bits(_beta),
    "betaln": _with_extra_bits(lambda a, b: mp.log(abs(_beta(a, b)))),
    "gammainc": _with_extra_bits(lambda a, x: _incomplete_gamma(a, x, upper=False)),
    "gammaincc": _with_extra_bits(lambda a, x: _incomplete_gamma(a, x, upper=True)),
    "betainc": _with_extra_bits(_betainc),
    "j0": mp.j0,
    "j1": mp.j1,
    "y0": lambda x: mp.bessely(0, x),
    "y1": lambda x: mp.bessely(1, x),
    "i0": lambda x: _bessel_i(0, x, scaled=False),
    "i1": lambda x: _bessel_i(1, x, scaled=False),
    "i0e": lambda x: _bessel_i(0, x, scaled=True),
    "i1e": lambda x: _bessel_i(1, x, scaled=True),
}
