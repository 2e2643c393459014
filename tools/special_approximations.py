"""What the shaders of digamma, erfinv, the Bessel functions and betainc approximate.

`tools.derive_special_coefficients` turns each entry of `FILES` into a file of shaders/math/.
"""

import functools
from collections.abc import Callable, Iterator

from mpmath import mp, mpf

from tools.derive_coefficients import Approximation, Format, struct_lines, table

NODES = 64
Blocks = Iterator[Iterator[str]]


@functools.cache
def _chebyshev_series(approximation: Approximation) -> list[mpf]:
    low, high = map(mpf, approximation.interval)
    cosines = [mp.cospi(mpf(n) / (2 * NODES)) for n in range(4 * NODES)]
    with mp.workprec(160):
        values = [
            approximation.function((high + low + (high - low) * cosines[2 * n + 1]) / 2)
            for n in range(NODES)
        ]
    return [
        mp.fdot(values, (cosines[k * (2 * n + 1) % (4 * NODES)] for n in range(NODES)))
        * (2 if k else 1)
        / NODES
        for k in range(NODES)
    ]


def centered_polynomial(approximation: Approximation, fmt: Format) -> Iterator[str]:
    """A truncated Chebyshev series, in powers of the distance from the interval's center.

    Powers of x itself would cancel, since several of these functions are singular at 0.
    """
    low, high = map(mpf, approximation.interval)
    series = _chebyshev_series(approximation)
    weight = max(approximation.weight(low), approximation.weight(high))
    tolerance = mp.ldexp(1, -fmt.precision - approximation.guard_bits) / weight
    count = next(n for n in range(2, NODES - 8) if mp.fsum(series[n:], absolute=True) < tolerance)
    powers, previous, current = [mpf(0)] * count, [0, 1], [1]  # T_-1 is T_1
    for coefficient in series[:count]:
        for n, multiple in enumerate(current):
            powers[n] += coefficient * multiple * (2 / (high - low)) ** n
        doubled = [0, *(2 * each for each in current)]
        padded = [*previous, 0, 0]
        previous, current = current, [a - b for a, b in zip(doubled, padded, strict=False)]
    *lower_orders, highest = map(fmt.literal, powers)
    yield f"// {approximation.formula}; P on {list(approximation.interval)}."
    yield f"T {approximation.name}_polynomial(T x) {{"
    if low != -high:
        yield f"    x -= {fmt.literal((low + high) / 2)};"
    yield f"    T sum = {highest};"
    yield from (f"    sum = fma(sum, x, {each});" for each in reversed(lower_orders))
    yield "    return sum;"
    yield "}"


def _constants(name: str, fmt: Format, values: dict[str, mpf]) -> Iterator[str]:
    fields = {f"DoubleDouble {key}": fmt.double_double(value) for key, value in values.items()}
    yield f"#define {name.upper()} JOIN({name}_constants, BITS)"
    yield from struct_lines(f"{name.title()}Constants{fmt.bits}", name.upper(), fields)


@functools.cache
def _digamma_zero(near: float) -> mpf:
    with mp.workprec(160):
        return mp.findroot(mp.digamma, (near, near + 0.001))


def _digamma_near(x: mpf) -> mpf:
    zero = _digamma_zero(1.46)
    return (mp.digamma(x) / (x - zero) - 1 / (zero * x)) * (1 + x)


_DIGAMMA = [
    Approximation(
        "digamma_near",
        "digamma(x) = (x - zero) (1 / (zero x) + P(x) / (1 + x))",
        _digamma_near,
        (0, 3),
    ),
    Approximation(
        "digamma_negative",
        "digamma(x) = (x - negative_zero) P(x) / (x (1 + x))",
        lambda x: mp.digamma(x) * x * (1 + x) / (x - _digamma_zero(-0.504)),
        (-1, 0),
    ),
    Approximation(
        "digamma_far",
        "digamma(r) = log(r) - 1 / (2 r) + P(1 / r^2) / r^2",
        lambda x: (mp.digamma(x**-0.5) + mp.log(x) / 2 + x**0.5 / 2) / x,
        (0, 0.125),
        lambda x: x,
    ),
]


def _gamma(fmt: Format) -> Blocks:
    constants = {
        "log_root_two_pi": mp.log(2 * mp.pi) / 2,
        "log_pi": mp.log(mp.pi),
        "digamma_zero": _digamma_zero(1.46),
        "digamma_negative_zero": _digamma_zero(-0.504),
        "inverse_digamma_zero": 1 / _digamma_zero(1.46),
    }
    yield _constants("gamma", fmt, constants)
    yield from (centered_polynomial(each, fmt) for each in _DIGAMMA)
    orders = range(12 if fmt.bits == 32 else 24, 0, -2)
    yield table(
        "Stirling's series, B_2k / (2k (2k - 1)), highest first.",
        "T",
        f"stirling_series{fmt.bits}",
        [fmt.literal(mp.bernoulli(n) / (n * (n - 1))) for n in orders],
    )


def _erfinv_of_exponent(w: mpf) -> mpf:
    """The x with 1 - erf(x)^2 = exp(-w), by Newton's method on the logarithm of erfc."""
    target = -w - mp.log1p(mp.sqrt(-mp.expm1(-w)))
    x = mp.sqrt(w)
    for _ in range(8):
        tail = mp.erfc(x)
        x += (mp.log(tail) - target) * tail * mp.exp(x * x) * mp.sqrt(mp.pi) / 2
    return x


def _erfinv_tail(name: str, interval: tuple[float, float]) -> Approximation:
    return Approximation(
        name,
        "erfinv(y) = s + P(1 / s), where s^2 = -log(1 - y^2)",
        lambda x: _erfinv_of_exponent(x**-2) - 1 / x,
        interval,
        lambda x: x,
    )


_NORMAL = [
    Approximation(
        "erfinv_center",
        "erfinv(y) = y (half_root_pi + w P(w)), where w = -log(1 - y^2)",
        lambda w: (_erfinv_of_exponent(w) / mp.sqrt(-mp.expm1(-w)) - mp.sqrt(mp.pi) / 2) / w,
        (0, 6),
        lambda _: 2.6,
    ),
    _erfinv_tail("erfinv_tail", (0.15625, 0.4140625)),
    _erfinv_tail("erfinv_far", (0.03515625, 0.16015625)),
    Approximation(
        "erfcx_far",
        "erfcx(r) = (1 / sqrt(pi) + P(1 / r^2)) / r",
        lambda x: mp.erfc(x**-0.5) * mp.exp(1 / x) / x**0.5 - 1 / mp.sqrt(mp.pi),
        (0, 2.0**-9),
        guard_bits=4,
    ),
]


def _normal(fmt: Format) -> Blocks:
    yield _constants("normal", fmt, {"half_root_pi": mp.sqrt(mp.pi) / 2})
    yield from (centered_polynomial(each, fmt) for each in _NORMAL)


@functools.cache
def _hankel(order: int, inverse: mpf) -> mpf:
    """J + i Y at x = 1 / inverse, divided by its limit for large x."""
    x = 1 / inverse
    turn = mp.expj(mp.pi * (2 * order + 1) / 4 - x)
    return mp.mpc(mp.besselj(order, x), mp.bessely(order, x)) * turn * mp.sqrt(mp.pi * x / 2)


def _bessel_approximations(n: int) -> list[Approximation]:
    def series(square: mpf) -> mpf:
        return (mp.hyp0f1(n + 1, square / 4) - 1) / square

    def y_series(square: mpf) -> mpf:
        x = mp.sqrt(square)
        return (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n

    def scaled_i(x: mpf) -> mpf:
        return (mp.besseli(n, 1 / x) * mp.exp(-1 / x) * mp.sqrt(2 * mp.pi / x) - 1) / x

    leading, pole, factor = [("", "", ""), ("r / 2 ", " - 1 / r", "r ")][n]
    scaled = f"i{n}e(r) = (1 + P(1 / r) / r) / sqrt(2 pi r)"
    return [
        Approximation(
            f"bessel{n}_series",
            f"i{n}(r) = {leading}(1 + r^2 P(r^2)), and j{n} takes -r^2",
            series,
            (-4, 4),
            lambda _: 8,
        ),
        Approximation(
            f"y{n}_series",
            f"y{n}(r) = 2 / pi (log(r) j{n}(r){pole}) + {factor}P(r^2)",
            y_series,
            (0, 4),
            lambda _: 4,
        ),
        Approximation(
            f"modulus{n}",
            f"|j{n}(r) + i y{n}(r)| = sqrt(2 / (pi r)) (1 + P(1 / r) / r^2)",
            lambda x: (abs(_hankel(n, x)) - 1) / x**2,
            (0, 0.5),
            lambda x: x**2,
        ),
        Approximation(
            f"phase{n}",
            f"arg(j{n}(r) + i y{n}(r)) = r - {2 * n + 1} pi / 4 + P(1 / r) / r",
            lambda x: mp.arg(_hankel(n, x)) / x,
            (0, 0.5),
            lambda x: x,
        ),
        Approximation(f"i{n}_middle", scaled, scaled_i, (0.125, 0.5), lambda x: x),
        Approximation(f"i{n}_far", scaled, scaled_i, (0, 0.125), lambda x: x),
    ]


_BESSEL = [*_bessel_approximations(0), *_bessel_approximations(1)]


def _bessel(fmt: Format) -> Blocks:
    yield _constants("bessel", fmt, {"inverse_root_two_pi": 1 / mp.sqrt(2 * mp.pi)})
    yield from (centered_polynomial(each, fmt) for each in _BESSEL)


def _gauss_legendre(count: int) -> Iterator[tuple[mpf, mpf]]:
    """The nodes and weights on [0, 1], from the last node to the first."""
    for index in range(count):
        x = mp.cospi((index + 0.75) / (count + 0.5))
        for _ in range(6):
            value = mp.legendre(count, x)
            slope = count * (x * value - mp.legendre(count - 1, x)) / (x * x - 1)
            x -= value / slope
        yield (1 + x) / 2, 1 / ((1 - x * x) * slope**2)


_WIDE_ATANH = Approximation(
    "wide_atanh",
    "atanh(r) = r + r^3 P(r^2)",
    lambda x: (mp.atanh(x**0.5) / x**0.5 - 1) / x,
    (0, 0.25),
    guard_bits=0,
)


def _incomplete(fmt: Format) -> Blocks:
    yield centered_polynomial(_WIDE_ATANH, fmt)
    rule = list(_gauss_legendre(13 if fmt.bits == 32 else 26))
    for name, column in zip(("nodes", "weights"), zip(*rule, strict=True), strict=True):
        comment = f"The {name} of Gauss-Legendre quadrature on [0, 1]."
        yield table(comment, "T", f"legendre_{name}{fmt.bits}", list(map(fmt.literal, column)))


# For each file NAME_coefficients.glsl: the functions that it serves, and its contents.
FILES: dict[str, tuple[str, Callable[[Format], Blocks]]] = {
    "gamma": ("gamma, digamma and beta", _gamma),
    "normal": ("erfinv and erfcx", _normal),
    "bessel": ("the Bessel functions", _bessel),
    "incomplete": ("gammainc and betainc", _incomplete),
}
