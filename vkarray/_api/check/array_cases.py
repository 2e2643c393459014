"""Cases for elementwise and fused kernels, reductions, scans, sorts, indexing and sampling.

Sizes are odd, so that the last tile is partial, and large enough to need several workgroups.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.check.case import FLOATS, LONG_SUM, Array, Case, Cases, Data, Family
from vkarray._runtime.device import default_device

_VOLUME = (3, 10, 47, 53)  # enough elements to be fused at the first call
_LONG = 1_200_007
_SAMPLES = 1 << 17


def calling(name: str, *args: Any, **options: Any) -> Callable[..., Any]:
    """A case's function that calls `name`, with the operands before `args`."""
    return lambda xp, *operands: getattr(xp, name)(*operands, *args, **options)


def elementwise(data: Data) -> Cases:
    x, y = data.normal(*_VOLUME), data.normal(*_VOLUME)
    yield Case("copy", lambda xp, x: x, [x], ulps=0)
    yield Case("arithmetic", lambda xp, x, y: (x + y, x * y, x == y), [x, y], ulps=4)
    yield Case("broadcast", calling("subtract"), [x, y[0, :, :1]])
    yield Case("transpose", lambda xp, x: x[::-1, 1::2].mT.copy(), [x], ulps=0)
    if data.dtype.kind in "iu":
        yield Case("division", lambda xp, x, y: (*divmod(x, y), x >> 3), [x, y % 50 + 1])
    if data.dtype.kind == "f" and default_device().limits[_preserves_nan(data)]:
        edges = np.array([0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan], data.dtype)
        yield Case("NaN and zeros", _special_values, [edges, edges[:, None]])


def _preserves_nan(data: Data) -> str:
    return f"shaderSignedZeroInfNanPreserveFloat{max(32, 8 * data.dtype.itemsize)}"


def _special_values(xp: Any, x: Any, y: Any) -> Any:
    return x / y, xp.maximum(x, y), x < y, xp.signbit(x * y) & (x * y == 0)


def functions(data: Data) -> Cases:
    x, y = data.normal(*_VOLUME), data.normal(*_VOLUME)
    # The bound of 4 ULP, and one more for a device that does not round to nearest.
    for names in (("exp", "sin", "tanh"), ("log", "sqrt", "arctan")):
        operand = abs(x) if "log" in names and data.dtype.kind == "f" else x
        yield Case(", ".join(names), _each_of(names), [operand], ulps=5)
    yield Case("divide", calling("divide"), [x, (abs(y) + 1).astype(data.dtype)], ulps=5)
    if data.dtype.kind == "f":
        yield Case("power", calling("power"), [abs(x) + 1, y], ulps=5)
        yield Case("erf", lambda xp, x: xp.special.erf(x), [x], np.vectorize(math.erf), ulps=5)


def _each_of(names: tuple[str, ...]) -> Callable[..., Any]:
    return lambda xp, x: tuple(getattr(xp, name)(x) for name in names)


def fusion(data: Data) -> Cases:
    x, y = data.whole(*_VOLUME), data.whole(*_VOLUME)
    yield Case("chain", lambda xp, x, y: xp.where(x > y, x * y + 1, abs(x - y) * 2), [x, y])
    yield Case("stencil", lambda xp, x: xp.roll(x, 1, 2) + xp.roll(x, -1, 3) - 2 * x, [x])
    yield Case("pad and join", lambda xp, x, y: xp.pad(xp.concat([x, y], axis=1), 1), [x, y])
    yield Case("squared distance", lambda xp, x, y: ((x - y) ** 2).sum(axis=(0, 2)), [x, y])
    yield Case("softmax by hand", _softmax, [data.normal(131, 1000)], ulps=64)
    yield Case("masked update", _masked_update, [x, y])
    yield Case("small loop", _small_loop, [data.whole(9, 33)])


def _softmax(xp: Any, x: Any) -> Any:
    powers = xp.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _masked_update(xp: Any, x: Any, y: Any) -> Any:
    x, mask = x.copy(), y > 0
    x[mask] = x[mask] * y[mask]
    return x, y[mask].sum()


def _small_loop(xp: Any, x: Any) -> Any:
    """Small graphs are fused only once they repeat."""
    for _ in range(16):
        x = x.copy()
        x[1:] = (x[1:] + x[:-1]) % 7
        x[:, 0] += x.max()
        vk.flush()
    return x


def capture(data: Data) -> Cases:
    def step(x: Any, w: Any) -> Any:
        return ((x @ w + 1) % 5).cumsum(axis=-1) % 3

    def replayed(xp: Any, x: Any, w: Any) -> Any:
        function = vk.capture(step) if xp is vk else step
        return tuple(x := function(x, w) for _ in range(4))

    yield Case("replays", replayed, [data.whole(5, 40, 64), data.whole(64, 64)])


def reductions(data: Data) -> Cases:
    volume, rows = data.whole(*_VOLUME), data.whole(70, 4099)
    yield Case("sum", calling("sum"), [data.whole(_LONG)])
    yield Case("sum by channel", calling("sum", axis=(0, 2, 3)), [volume])
    yield Case("sum of columns", calling("sum", axis=0), [data.whole(4099, 70)])
    yield Case("argmax of rows", calling("argmax", axis=1), [rows])
    yield Case("min of short rows", calling("min", axis=-1), [data.normal(5001, 13)], ulps=0)
    if data.dtype.kind == "f":
        yield Case("var", calling("var", axis=1), [data.normal(70, 4099)], noise=256)


def scans(data: Data) -> Cases:
    yield Case("cumsum", calling("cumsum"), [data.whole(_LONG)], ulps=0)
    for axis in (1, 2):
        yield Case(f"cumsum on axis {axis}", calling("cumsum", axis), [data.whole(3, 301, 131)])


def sorting(data: Data) -> Cases:
    long, keys = data.normal(150_001), data.indices(100, 20_011).astype(data.dtype)
    yield Case("sort", calling("sort"), [long], ulps=0)
    yield Case("stable argsort", calling("argsort", stable=True), [keys])
    yield Case("sort of rows", calling("sort"), [data.normal(3, 11, 700)], ulps=0)
    yield Case("median", calling("median"), [long], ulps=0)
    yield Case("median of rows", calling("median", 1), [data.normal(5, 3001)], ulps=0)
    yield Case("searchsorted", calling("searchsorted"), [np.sort(long), data.normal(5001)])
    if data.dtype == np.float32:
        order = np.argsort(keys).astype(np.int32)
        operands = [keys, keys[:999], order]
        yield Case("sorter", lambda xp, a, v, s: xp.searchsorted(a, v, sorter=s), operands)
        yield Case("unique", calling("unique", return_inverse=True, return_counts=True), [keys])
        yield Case("histogram", lambda xp, x: xp.histogram(x, 16, (0, 128))[0], [keys])
        yield Case("weighted histogram", _weighted_histogram, [keys], ulps=0)
        yield Case("histogram2d", lambda xp, x: xp.histogram2d(x, x[::-1], 3)[0], [keys])
        yield Case("partition", lambda xp, x: xp.sort(xp.partition(x, 999)[:999]), [long], ulps=0)


def _weighted_histogram(xp: Any, x: Any) -> Any:
    return xp.histogram(x, 16, (0, 128), weights=x)[0]


def indexing(data: Data) -> Cases:
    x, rows = data.whole(1001, 68), data.indices(1001, 3001)
    vector, many = data.whole(70_001), data.indices(500, 70_001)
    yield Case("gather", lambda xp, x, i: (x[i], x[i, i % 68]), [x, rows], ulps=0)
    yield Case("scatter", _scatter, [x, rows, data.whole(3001, 68)], ulps=0)
    yield Case("mask", lambda xp, x: (x[x > 0], *xp.nonzero(x)), [x], ulps=0)
    yield Case("add.at", _at("add"), [vector[:500], many, vector])
    if data.dtype == np.float32:
        yield Case("add.at of rows", _at("add"), [x, rows, data.whole(3001, 68)])
        yield Case("maximum.at", _at("maximum"), [vector[:500], many, data.normal(70_001)])
        yield Case("divide.at", _at("divide"), [vector[:1001], rows, 2 ** vector[:3001]])
        wide = [data.whole(1001, 1028), data.indices(1001, 4099)]
        yield Case("gather of long rows", lambda xp, x, i: x[i], wide, ulps=0)
        yield Case("bincount", lambda xp, i, w: (xp.bincount(i), xp.bincount(i, w)), [many, vector])
        yield Case("repeat", calling("repeat"), [vector, many % 3], ulps=0)


def _scatter(xp: Any, x: Any, rows: Any, values: Any) -> Any:
    x = x.copy()
    x[rows] = values
    return x


def _at(name: str) -> Callable[..., Any]:
    def update(xp: Any, x: Any, indices: Any, values: Any) -> Any:
        x = x.copy()
        getattr(xp, name).at(x, indices, values)
        return x

    return update


def random(data: Data) -> Cases:
    def uniform(xp: Any) -> Any:
        return xp.random.default_rng(0).random(_SAMPLES, data.dtype)

    yield Case("uniform", uniform, [], lambda: _philox_fractions(0), ulps=0, atol=2**-24)
    yield _distribution("standard_normal", dtype=data.dtype)
    yield _distribution("standard_exponential", dtype=data.dtype)
    yield _distribution("standard_gamma", 2.5, dtype=data.dtype)
    if data.dtype == np.float32:
        yield _distribution("integers", 0, 1000, dtype="int32")
        yield _distribution("poisson", 20.0)
        yield _distribution("binomial", 100, 0.3)


def _philox_fractions(seed: int) -> Any:
    """The first Philox 4x32-10 word of each element in a generator's first draw, over 2**32."""
    key0, key1, *draw = np.random.SeedSequence(seed).generate_state(4).tolist()
    a: Array = np.arange(_SAMPLES // 4, dtype=np.uint64)
    mask = 2**32 - 1
    b, c, d = (np.full_like(a, word) for word in (0, *draw))
    for _ in range(10):
        p, q = 0xD2511F53 * a, 0xCD9E8D57 * c
        a, b, c, d = (q >> 32) ^ b ^ key0, q & mask, (p >> 32) ^ d ^ key1, p & mask
        key0, key1 = (key0 + 0x9E3779B9) & mask, (key1 + 0xBB67AE85) & mask
    return np.stack([a, b, c, d], axis=1).ravel() / 2**32


def _distribution(name: str, *parameters: float, **options: Any) -> Case:
    """Compares the distribution functions of two samples, to six standard deviations."""

    def sample(xp: Any) -> Array:
        draw = getattr(xp.random.default_rng(0), name)
        return np.sort(np.asarray(draw(*parameters, size=_SAMPLES, **options)))

    def cumulative(xp: Any) -> Array:
        return np.searchsorted(sample(xp), sample(np)[:: _SAMPLES // 64]) / _SAMPLES

    return Case(name, cumulative, [], atol=6 * math.sqrt(0.5 / _SAMPLES))


def fft(data: Data) -> Cases:
    def transform(name: str, x: Array) -> Case:
        return Case(name, lambda xp, x: getattr(xp.fft, name)(x), [x], noise=128)

    for shape in ((1 << 17,), (9, 1000), (9, 1009)):
        yield transform("fft", data.normal(*shape))
    if data.dtype == np.complex64:
        yield transform("ifft2", data.normal(3, 64, 48))
        yield transform("rfft", data.normal(9, 4096).real)


def convolve(data: Data) -> Cases:
    operands = [data.normal(50_001), data.normal(129)]
    yield Case("convolve", calling("convolve"), operands, noise=LONG_SUM)


FAMILIES = [
    Family(elementwise, (*FLOATS, "int32", "int64", "uint8", "int16", "complex64")),
    Family(functions, (*FLOATS, "complex64")),
    Family(fusion, ("float32",)),
    Family(capture, ("float32",)),
    Family(reductions, (*FLOATS, "int32", "uint8")),
    Family(scans, ("float32", "float64", "int32")),
    Family(sorting, (*FLOATS, "int32")),
    Family(indexing, ("float32", "uint8")),
    Family(random, ("float32", "float64")),
    Family(fft, ("complex64", "complex128")),
    Family(convolve, ("float32",)),
]
