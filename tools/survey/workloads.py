"""Calls that reach every kernel family, at the sizes of real programs.

Nothing executes, so the operands are uninitialised, and no call may depend on a value.
"""

import functools
import importlib
import pkgutil

import vkarray as vk
from vkarray import nn

FLOATS = ("float32", "float16", "float64")
# For each family: its function of a dtype, and the dtypes to survey.
_families = {}


def family(*dtypes):
    def register(function):
        _families[function.__name__] = function, dtypes or FLOATS
        return function

    return register


def all_families():
    """The families of this file, and of the `scipy_*` files beside it."""
    for module in pkgutil.iter_modules(importlib.import_module(__package__).__path__):
        if module.name.startswith("scipy_"):
            importlib.import_module(f"{__package__}.{module.name}")
    return _families


def _maker(dtype):
    """A function from sizes to an uninitialised Buffer."""
    return functools.partial(
        lambda *shape, **more: vk.empty(shape, dtype, **more), storage="buffer"
    )


@family()
def elementwise(dtype):
    new = _maker(dtype)
    x, y = new(2048, 2048), new(2048, 2048)
    yield x + y
    yield x / y
    yield x.T.copy()
    yield x[::2, 1:] * y[0, 1:]
    for storage in ("texture3d", "texture2d"):
        volume = new(8, 64, 56, 56, storage=storage)
        yield volume * volume + 1
    for function in (vk.exp, vk.log, vk.sin, vk.tanh, vk.arctan, vk.sqrt, vk.special.erf):
        yield function(x)
    yield x**y
    yield vk.logaddexp(x, y)
    yield vk.special.gammaln(x)


@family()
def fused(dtype):
    new = _maker(dtype)
    x, y, z = new(2048, 2048), new(2048, 2048), new(2048, 2048)
    yield (vk.log(x / y) + 0.5 * z * z) / vk.sqrt(z) * vk.exp(-x)
    yield sum(vk.roll(x, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * x
    shifted = vk.exp(x - x.max(axis=1, keepdims=True))
    result = shifted / shifted.sum(axis=1, keepdims=True)
    del shifted
    yield result
    yield ((x - y) ** 2).sum(axis=0)


@family("complex64")
def complex_arithmetic(dtype):
    z = _maker(dtype)(1 << 22)
    yield from (function(z) for function in (vk.square, vk.reciprocal, vk.abs, vk.exp, vk.sqrt))


@family(*FLOATS, "int32", "uint8")
def reductions(dtype):
    new = _maker(dtype)
    x = new(4096, 4096)
    for axis in (None, 0, 1):
        yield x.sum(axis)
        yield x.argmax(axis)
    yield x.var(1)
    yield new(1 << 20, 16).max(1)
    for terms in (10, 16):
        yield ((new(1 << 14, 1, terms) - new(64, terms)) ** 2).sum(-1).min(1)
    yield new(8, 64, 56, 56, storage="texture3d").sum((0, 2, 3))


@family(*FLOATS, "int32")
def scans(dtype):
    new = _maker(dtype)
    yield new(1 << 24).cumsum()
    yield from (new(4096, 4096).cumsum(axis) for axis in (0, 1))


@family(*FLOATS, "int32")
def sorting(dtype):
    new = _maker(dtype)
    for x in (new(1 << 22), new(4096, 1024), new(1 << 16, 32)):
        yield vk.sort(x)
        yield vk.argsort(x)
    yield vk.searchsorted(new(1 << 20), new(1 << 20))
    x = new(1 << 22)
    yield vk.median(x)
    yield vk.median(new(1024, 4096), axis=1)
    yield vk.percentile(x, [1, 5, 25, 50, 75, 95, 99])
    yield vk.argpartition(x, [10, 1000])
    for weights in (None, x):
        yield vk.histogram(x, 100, (0, 1), weights=weights)[0]


@family("float32", "float16", "uint8")
def indexing(dtype):
    new = _maker(dtype)
    x, rows = new(1 << 14, 1024), vk.empty(4096, "int32")
    yield x[rows]
    yield x[:, rows]
    x[rows] = new(4096, 1024)
    yield x
    vk.add.at(x, rows, new(4096, 1024))
    yield x
    yield vk.concat([x, x], axis=1)


@family(*FLOATS, "complex64")
def matmul(dtype):
    new = _maker(dtype)
    for side in (512, 4096):
        yield new(side, side) @ new(side, side)
    yield new(2047, 2047) @ new(2047, 2047).T
    yield new(4096, 4096) @ new(4096)
    yield new(4096) @ new(4096, 4096)
    matrix = new(8192, 8192)
    yield new(8192) @ matrix + matrix @ new(8192)
    yield new(16, 4096) @ new(4096, 4096)
    yield new(1024, 64, 64) @ new(1024, 64, 64)
    tall = new(100_000, 256)
    yield tall.T @ tall
    stack = new(16, 128, 128, storage="texture3d")
    yield stack @ stack


@family("float32", "float16")
def int4(dtype):
    new = _maker(dtype)
    for storage in ("buffer", "texture3d"):
        weight = nn.quantize_int4(new(4096, 4096), 128, storage=storage)
        yield from (nn.linear_int4(new(rows, 4096), weight) for rows in (1, 4, 16, 512))
        yield nn.linear_int4(new(1, 4096), weight, norm_weight=new(4096), swiglu=True)


@family("float32", "float16")
def attention(dtype):
    new = _maker(dtype)
    for depth in (64, 128):
        keys = new(1, 8, 2048, depth)
        yield nn.scaled_dot_product_attention(keys, keys, keys, is_causal=True)
        yield nn.scaled_dot_product_attention(new(1, 32, 1, depth), keys, keys)
    caches = new(8, 1024, 128), new(8, 1024, 128)
    for tokens in (1, 2):
        query, key, angles = new(32, tokens, 128), new(8, tokens, 128), new(tokens, 64)
        yield nn.cached_attention(query, key, key, *caches, 512, cos=angles, sin=angles)


@family("float32", "float16")
def convolution(dtype):
    new = _maker(dtype)
    for storage in ("buffer", "texture3d"):
        image, x = new(8, 3, 224, 224, storage=storage), new(32, 64, 56, 56, storage=storage)
        yield nn.conv2d(image, new(64, 3, 7, 7), stride=2, padding=3)
        yield nn.conv2d(x, new(64, 64, 3, 3), padding=1)
        yield nn.conv2d(x, new(256, 64, 1, 1))
        yield nn.conv2d(x, new(64, 1, 3, 3), padding=1, groups=64)
        yield nn.max_pool2d(x, 3, stride=2, padding=1)
    yield vk.convolve(new(1 << 20), new(129))


@family("float32", "float16")
def normalization(dtype):
    new = _maker(dtype)
    for length in (768, 4096):
        x, weight = new(4096, length), new(length)
        yield nn.layer_norm(x, weight, weight)
        yield nn.rms_norm(x, weight)
        yield nn.softmax(x)
    yield nn.softmax(new(64, 128_256))
    yield nn.softmax(new(1000, 4096), axis=0)
    channels = new(64)
    yield nn.batch_norm(new(8, 64, 56, 56), channels, channels, channels, channels)


@family("float32", "float16")
def recurrent(dtype):
    new = _maker(dtype)
    for layer, gates in ((nn.PackedGRU, 3), (nn.PackedLSTM, 4)):
        packed = layer({f"weight_{kind}_l0": new(gates * 512, 512) for kind in ("ih", "hh")})
        yield from (packed(new(4, batch, 512)) for batch in (1, 64))


@family("complex64", "complex128")
def fft(dtype):
    new = _maker(dtype)
    for shape in ((1 << 22,), (1024, 4096), (4096, 256), (1024, 1000), (1024, 1009)):
        yield vk.fft.fft(new(*shape))
    yield vk.fft.fft2(new(1024, 1024))
    yield vk.fft.rfft(new(1024, 4096).real.copy())


@family("float32", "float64")
def solvers(dtype):
    new = _maker(dtype)
    for x in (new(1024, 1024), new(10_000, 16, 16)):
        yield vk.linalg.cholesky(x)
        yield vk.linalg.inv(x)
        yield vk.linalg.det(x)


@family("float32", "float64")
def spectral(dtype):
    new = _maker(dtype)
    for x in (new(512, 512), new(1000, 16, 16)):
        yield vk.linalg.qr(x)
        yield vk.linalg.eigh(x)
        yield vk.linalg.svd(x)


@family("float32", "float64")
def random(dtype):
    generator, size = vk.random.default_rng(0), 1 << 22
    yield generator.random(size, dtype)
    yield generator.standard_normal(size, dtype)
    yield generator.integers(0, 1000, size, "int32")
    if dtype == vk.zeros(0).dtype:  # these always compute in the device's widest float
        yield generator.standard_gamma(2.5, size, dtype)
        yield generator.poisson(20.0, size)
