"""Cases for `vk.nn`, with NumPy references for its layers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import vkarray as vk
from vkarray._api.check.case import LONG_SUM, Array, Case, Cases, Data, Family

_EPS = 1e-5
_CACHED_KEYS = 531
_GROUP = 64


def _layer(name: str, *args: Any, **options: Any) -> Callable[..., Any]:
    return lambda xp, *operands: getattr(xp.nn, name)(*operands, *args, **options)


def _softmax(x: Array, axis: int = -1) -> Any:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _rms_norm(x: Array, weight: Array) -> Any:
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + _EPS) * weight


def _layer_norm(x: Array, weight: Array, bias: Array) -> Any:
    return _rms_norm(x - x.mean(-1, keepdims=True), weight) + bias


def _batch_norm(x: Array, mean: Array, var: Array) -> Any:
    return (x - mean[:, None, None]) / np.sqrt(var[:, None, None] + _EPS)


def _rotary(x: Array, cos: Array, sin: Array) -> Any:
    a, b = np.split(x, 2, -1)
    return np.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


def layers(data: Data) -> Cases:
    x, row, channels = data.normal(5, 13, 264), data.normal(264), data.normal(10)
    images, angles = data.normal(2, 10, 29, 31), data.normal(13, 132)
    case = functools.partial(Case, noise=256)
    yield case("layer_norm", _layer("layer_norm", eps=_EPS), [x, row, row[::-1]], _layer_norm)
    yield case("rms_norm", _layer("rms_norm", eps=_EPS), [x, row], _rms_norm)
    yield case("softmax", _layer("softmax"), [x], _softmax, noise=LONG_SUM)
    long = data.normal(2, 50_001)
    yield case("log_softmax", _layer("log_softmax"), [long], lambda x: np.log(_softmax(x)))
    operands = [images, channels, abs(channels) + 1]
    yield case("batch_norm", _layer("batch_norm", eps=_EPS), operands, _batch_norm)
    yield case("rotary", _layer("rotary_embedding"), [x, np.cos(angles), np.sin(angles)], _rotary)
    for name, reduce in (("max_pool2d", np.max), ("avg_pool2d", np.mean)):
        yield case(name, _layer(name, 3, stride=2), [images], functools.partial(_pool, reduce))


def _pool(reduce: Callable[..., Any], x: Array) -> Any:
    return reduce(_windows(x, 3, 2), axis=(4, 5))


def _windows(x: Array, size: int, stride: int) -> Array:
    size_and_axes: Any = (size, size), (2, 3)
    return sliding_window_view(x, *size_and_axes)[:, :, ::stride, ::stride]


def _conv2d(x: Array, weight: Array, bias: Array, *, stride: int, padding: int, groups: int) -> Any:
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    windows = np.split(_windows(padded, weight.shape[-1], stride), groups, 1)
    sums = [
        np.tensordot(window, filters, ((1, 4, 5), (1, 2, 3)))
        for window, filters in zip(windows, np.split(weight, groups), strict=True)
    ]
    return np.moveaxis(np.concatenate(sums, -1) + bias, -1, 1)


def conv2d(data: Data) -> Cases:
    for name, shape, filters, stride in (
        ("3x3", (4, 32, 45, 47), (64, 32, 3, 3), 1),
        ("7x7 on RGB", (1, 3, 65, 63), (32, 3, 7, 7), 2),
        ("1x1", (2, 64, 28, 28), (136, 64, 1, 1), 1),
        ("split-K", (1, 256, 7, 7), (64, 256, 3, 3), 1),
        ("depthwise", (2, 24, 29, 31), (24, 1, 3, 3), 1),
    ):
        options: dict[str, Any] = {
            "stride": stride,
            "padding": filters[-1] // 2,
            "groups": shape[1] // filters[1],
        }
        operands = [data.normal(*shape), data.normal(*filters), data.normal(filters[0])]
        reference = functools.partial(_conv2d, **options)
        yield Case(name, _layer("conv2d", **options), operands, reference, noise=LONG_SUM)


def _attention(query: Array, key: Array, value: Array, *, is_causal: bool) -> Any:
    key, value = (np.repeat(x, query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = query @ key.mT / np.sqrt(query.shape[-1])
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:]), scores, -np.inf)
    return _softmax(scores) @ value


def attention(data: Data) -> Cases:
    for name, queries, keys, depth in (
        ("causal", 203, 203, 64),
        ("cross", 70, 331, 128),
        ("decode", 1, 2051, 64),
    ):
        options: dict[str, Any] = {"is_causal": name == "causal"}
        operands = [data.normal(1, 4, queries, depth), *data.normal(2, 1, 2, keys, depth)]
        function = _layer("scaled_dot_product_attention", **options)
        reference = functools.partial(_attention, **options)
        yield Case(name, function, operands, reference, noise=data.half_noise)
    for tokens in (1, 3):
        angles = data.normal(tokens, 32)
        operands = [
            data.normal(8, tokens, 64),
            data.normal(4, 700, 64),
            np.cos(angles),
            np.sin(angles),
        ]
        yield Case("cached", _cached_attention, operands, _cached_reference, noise=data.half_noise)


def _cached_attention(xp: Any, heads: Any, cache: Any, cos: Any, sin: Any) -> Any:
    cache = cache.copy()
    operands = heads[:4], heads[4:6], heads[6:], cache[:2], cache[2:], _CACHED_KEYS
    return xp.nn.cached_attention(*operands, cos=cos, sin=sin), cache


def _cached_reference(heads: Array, cache: Array, cos: Array, sin: Array) -> Any:
    tokens, cache, rotated = len(cos), cache.copy(), _rotary(heads[:6], cos, sin)
    cache[:, _CACHED_KEYS - tokens : _CACHED_KEYS] = np.concatenate([rotated[4:], heads[6:]])
    keys, values = np.split(np.repeat(cache[:, :_CACHED_KEYS], 2, 0), 2)
    visible = np.tri(tokens, _CACHED_KEYS, _CACHED_KEYS - tokens)
    scores = np.where(visible, rotated[:4] @ keys.mT / np.sqrt(keys.shape[-1]), -np.inf)
    return _softmax(scores) @ values, cache


def int4(data: Data) -> Cases:
    # Each group spans all 16 levels, with a power of two as its step, so it is quantised exactly.
    levels = data.rng.integers(-8, 8, (264, 1024 // _GROUP, _GROUP))
    levels[..., :2] = -8, 7
    steps = 2.0 ** data.rng.integers(-6, -3, (*levels.shape[:2], 1))
    weight = (levels * steps).reshape(264, 1024).astype(data.dtype)

    def quantized(w: Any) -> Any:
        return vk.nn.quantize_int4(w, _GROUP, storage=w.storage)

    def linear(xp: Any, x: Any, w: Any) -> Any:
        return xp.nn.linear_int4(x, quantized(w))

    def read_back(xp: Any, w: Any, rows: Any) -> Any:
        joined = xp.nn.Int4Weight.concat([quantized(w)], storage=w.storage)
        return joined.dequantize(), xp.nn.embedding(rows, joined)

    operands = [weight, data.indices(264, 33)]
    yield Case("quantise", read_back, operands, lambda w, rows: (w, w[rows]), ulps=0)
    for rows in (1, 3, 16, 200):
        operands = [data.normal(rows, 1024), weight]
        yield Case("linear_int4", linear, operands, lambda x, w: x @ w.T, noise=data.half_noise)

    def mlp(xp: Any, x: Any, w: Any, scale: Any) -> Any:
        return xp.nn.linear_int4(x, quantized(w), norm_weight=scale, eps=_EPS, swiglu=True)

    def mlp_reference(x: Array, w: Array, scale: Array) -> Any:
        gate, up = np.split(_rms_norm(x, scale) @ w.T, 2, axis=-1)
        return gate * _sigmoid(gate) * up

    operands = [data.normal(1, 1024), weight, data.normal(1024, scale=0.1)]
    yield Case("norm and swiglu", mlp, operands, mlp_reference, noise=data.half_noise)


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _recurrent(x: Array, input_weight: Array, hidden_weight: Array) -> Any:
    h = c = np.zeros((x.shape[1], hidden_weight.shape[1]))
    gates, outputs = len(hidden_weight) // h.shape[1], []
    for step in x:
        a, b = np.split(step @ input_weight.T, gates, 1), np.split(h @ hidden_weight.T, gates, 1)
        first, second = _sigmoid(a[0] + b[0]), _sigmoid(a[1] + b[1])
        if gates == 3:  # GRU: the reset and update gates
            h = (1 - second) * np.tanh(a[2] + first * b[2]) + second * h
        else:  # LSTM: the input and forget gates
            c = second * c + first * np.tanh(a[2] + b[2])
            h = _sigmoid(a[3] + b[3]) * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs)


def recurrent(data: Data) -> Cases:
    def run(name: str, xp: Any, x: Any, input_weight: Any, hidden_weight: Any) -> Any:
        weights = {"weight_ih_l0": input_weight, "weight_hh_l0": hidden_weight}
        return getattr(xp.nn, name)(weights)(x)[0]

    for name, gates, batch in (("PackedGRU", 3, 1), ("PackedLSTM", 4, 33)):
        operands = [data.normal(4, batch, 72), *data.normal(2, gates * 72, 72, scale=0.1)]
        yield Case(name, functools.partial(run, name), operands, _recurrent, noise=data.half_noise)


FAMILIES = [
    Family(cases, ("float32", "float16")) for cases in (layers, conv2d, attention, int4, recurrent)
]
