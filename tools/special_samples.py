"""Inputs for measuring a special function's error: its whole domain, and the known hard cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tools.ulp_samples import Array, Sampler

# The zeros of gammaln between the first poles.
_ZEROS = (-2.4570247382208006, -2.7476826467274127, -3.1435808883499798, -3.9552942848585979)
# For each function: its zeros and poles, and the points where its algorithm switches.
_HARD_POINTS = {
    "logit": (0.25, 0.5, 0.75, 1),
    "gammaln": (1, 2),
    "gamma": (1, 2, 3, 35, 171.6),
    "digamma": (1.4616321449683622, -0.5040830082644554, 3),
    "erfinv": (0.5, 0.99876, 1),
    "erfcinv": (0.00124, 0.5, 1, 2),
    "ndtri": (0.00062, 0.25, 0.5, 1),
    "erfcx": (24, -9.38, -26.6),
    **dict.fromkeys(("j0", "j1", "y0", "y1", "i0", "i1", "i0e", "i1e"), (2, 8)),
}
# The open interval on which each function is finite, if that is not the whole line.
_DOMAINS = {
    **dict.fromkeys(("logit", "ndtri"), (0, 1)),
    **dict.fromkeys(("entr", "rel_entr", "y0", "y1"), (0, np.inf)),
    "erfinv": (-1, 1),
    "erfcinv": (0, 2),
    "xlog1py": (-1, np.inf),
}


def _is_pole(x: Array) -> Array:
    return (x <= 0) & (x == np.round(x))  # type: ignore[no-any-return]


def _real_samples(name: str, sampler: Sampler) -> Array:
    regions = [sampler.any_finite(), sampler.thresholds(), sampler.log_uniform(11)]
    regions += [sampler.uniform(-limit, limit) for limit in (1, 4, 15, 40)]
    regions += [sampler.around(each) for each in _HARD_POINTS.get(name, ())]
    if name in ("expit", "log_expit", "gamma", "i0", "i1"):
        regions.append(sampler.logarithms() / (4 if name == "gamma" else 1))
    if "gamma" in name:
        regions.append(sampler.around(np.round(sampler.uniform(-25, 3))))
    if name == "gammaln":
        regions.append(sampler.around(sampler.rng.choice(_ZEROS, sampler.count)))
    x = np.concatenate(regions).astype(sampler.dtype)
    low, high = _DOMAINS.get(name, (-np.inf, np.inf))
    x = np.abs(x) if low == 0 else x
    return x[(x > low) & (x < high) & ~(_is_pole(x) & ("gamma" in name))]


def _complex_samples(sampler: Sampler) -> Array:
    angles = [sampler.uniform(-np.pi, np.pi) for _ in range(4)]
    radii = [
        sampler.log_uniform(10),
        sampler.uniform(0, 2),
        sampler.uniform(0, 8),
        sampler.uniform(0, 30),
    ]
    regions = [radius * np.exp(1j * angle) for radius, angle in zip(radii, angles, strict=True)]
    tiny, far = sampler.log_uniform(20) * 1e-7, sampler.uniform(-1000, 1000)
    regions += [tiny + 1j * sampler.uniform(-8, 8), sampler.uniform(-8, 8) + 1j * tiny]
    regions.append(far + 1j * (far + sampler.uniform(-20, 20) / far))  # where exp(-z^2) is in range
    return np.concatenate(regions)


def _shapes(sampler: Sampler) -> Iterator[Array]:
    """Parameters of a gamma or beta distribution, from tiny to huge."""
    yield from (sampler.uniform(0, limit) for limit in (1.5, 12, 300))
    yield from (np.abs(sampler.log_uniform(binades)) for binades in (12, 40))
    yield np.exp2(sampler.uniform(6, 2 * sampler.info.nmant))
    yield np.abs(sampler.any_finite()).astype(float)


def _parameter_samples(name: str, sampler: Sampler) -> list[Array]:
    a = np.concatenate(list(_shapes(sampler)))
    b = sampler.rng.permutation(np.concatenate(list(_shapes(sampler))))
    if name in ("beta", "betaln"):
        signed = [[x, sampler.uniform(-8, 8), sampler.log_uniform(12)] for x in (a, b)]
        a, b = (np.concatenate(regions).astype(sampler.dtype) for regions in signed)
        return [x[~_is_pole(a) & ~_is_pole(b)] for x in (a, b)]
    # Some points are within a few standard deviations of the mean, and some are far in the tails.
    rng = sampler.rng
    scores = rng.normal(size=len(a)) * rng.choice([0.1, 1, 3, 12], len(a))
    if name != "betainc":
        return [a, np.maximum(a, rng.choice([0, 1], len(a))) * np.exp(scores / np.sqrt(a + 1))]
    log_odds = np.log(a + 0.5) - np.log(b + 0.5) + scores * np.sqrt(1 / (a + 0.5) + 1 / (b + 0.5))
    return [a, b, 1 / (1 + np.exp(-log_odds))]


def operands(name: str, dtype: np.dtype[Any], count: int, seed: int) -> list[Array]:
    """About `count` samples from each region of the function's domain."""
    sampler = Sampler(dtype, count, seed)
    if name in ("beta", "betaln", "betainc", "gammainc", "gammaincc"):
        args = _parameter_samples(name, sampler)
    else:
        x = _real_samples(name, sampler) if dtype.kind == "f" else _complex_samples(sampler)
        other = sampler.rng.permutation(x)
        if name == "rel_entr":  # half of the ratios are near 1
            other[::2] = (x * np.resize(sampler.around(1.0), len(x)))[::2]
        if name == "xlogy" and dtype.kind == "f":
            x = np.abs(x)
        args = [other, x] if name in ("xlogy", "xlog1py", "rel_entr") else [x]
    args = [x.astype(dtype) for x in args]
    return [x[(np.isfinite(args) & (np.array(args) != 0)).all(axis=0)] for x in args]
