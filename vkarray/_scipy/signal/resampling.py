"""Changes of the sampling rate by rational factors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, first_device
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    prefix_errors,
    require_choice,
)
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ceil_div
from vkarray._scipy.modules import import_scipy
from vkarray._scipy.parameters import as_float
from vkarray._scipy.signal.filtering import lfilter, sosfilt
from vkarray._scipy.signal.operands import (
    EXTENSION_MODES,
    Array,
    as_signal,
    constant,
    extend,
    resized,
)
from vkarray._scipy.signal.segmenting import Window
from vkarray._scipy.signal.zero_phase import filtfilt, sosfiltfilt
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["decimate", "resample_poly", "upfirdn"]

# For these values of `padtype`, a signal is continued by this statistic of it.
_STATISTICS: dict[str, Callable[..., VkTensor]] = {
    "mean": vk.mean,
    "median": vk.median,
    "minimum": vk.min,
    "maximum": vk.max,
}
# A default FIR filter has this many zero crossings on each side.
_HALF_WIDTH = 10


def _as_factor(op: str, name: str, value: Any) -> int:
    if not as_float(op, name, value).is_integer() or value < 1:
        raise ValueError(f"{op}: {name} must be a positive integer, not {value!r}")
    return int(value)


def _as_taps(op: str, h: Any, x: VkTensor) -> VkTensor:
    """`h` on the device, in the dtype of the result of filtering `x` with it."""
    h = h if isinstance(h, VkTensor) else np.asarray(h)
    if h.ndim != 1 or not h.size:
        raise ValueError(f"{op}: the filter must be a non-empty vector, but has shape {h.shape}")
    dtype = np.result_type(dtypes.as_dtype(op, h.dtype), x.dtype, dtypes.FLOAT32)
    return cast_to(h, dtype) if isinstance(h, VkTensor) else constant(h, dtype, x.device)


def _polyphase(
    taps: VkTensor,
    x: VkTensor,
    axis: int,
    rates: tuple[int, int],
    start: int,
    length: int,
    mode: str = "constant",
    cval: Any = 0,
) -> VkTensor:
    """The operator `_upfirdn` on `x`, continued as `mode` says. `rates` is (up, down)."""
    up, down = rates
    x = cast_to(x, taps.dtype)
    if not x.size:
        return vk.zeros(resized(x.shape, axis, length), x.dtype, device=x.device)
    if mode != "constant" or cval != 0:
        before = ceil_div(taps.size - 1, up)
        after = max((start + (length - 1) * down) // up + 1 - x.shape[axis], 0)
        x, start = extend(x, axis, before, after, mode, cval), start + before * up
    return ops._upfirdn(x, taps, axis=axis, up=up, down=down, start=start, length=length)


def upfirdn(
    h: TensorLike,
    x: TensorLike,
    up: int = 1,
    down: int = 1,
    axis: SupportsIndex = -1,
    mode: str = "constant",
    cval: float = 0,
) -> VkTensor:
    """Put `up - 1` zeros between the samples, convolve with `h`, and keep every `down`-th result.

    `mode` continues `x` past its ends: "constant" for `cval`, "wrap", "edge", "symmetric",
    "reflect", "antisymmetric", "antireflect", "smooth" for the slope at each end, or "line" for
    the line through both. The dtype is at least float32.

    >>> vk.scipy.signal.upfirdn([1, 1], [1, 2, 3], up=2).tolist()
    [1.0, 1.0, 2.0, 2.0, 3.0, 3.0]
    """
    x, axis = as_signal("upfirdn", x, axis, first_device(h))
    taps = _as_taps("upfirdn", h, x)
    up, down = _as_factor("upfirdn", "up", up), _as_factor("upfirdn", "down", down)
    require_choice("upfirdn", "mode", mode := str(mode).lower(), EXTENSION_MODES)
    length = max(ceil_div((x.shape[axis] - 1) * up + taps.size, down), 0)
    return _polyphase(taps, x, axis, (up, down), 0, length, mode, cval)


@functools.lru_cache(maxsize=16)
def _lowpass(op: str, size: int, factor: int, window: Any) -> Array:
    return np.asarray(import_scipy(op, "signal").firwin(size, 1 / factor, window=window))


@functools.lru_cache(maxsize=16)
def _chebyshev_lowpass(order: int, factor: int) -> Array:
    signal = import_scipy("decimate", "signal")
    return np.asarray(signal.cheby1(order, 0.05, 0.8 / factor, output="sos"))


@prefix_errors
def resample_poly(
    x: TensorLike,
    up: int,
    down: int,
    axis: SupportsIndex = 0,
    window: Window = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: float | None = None,
) -> VkTensor:
    """`x` at `up / down` times its sampling rate, by a low-pass `upfirdn` that has no delay.

    `window` is the filter's taps, or the window with which `firwin` designs them. `padtype` is a
    mode of `upfirdn`, or continues `x` by its "mean", "median", "minimum" or "maximum".

    >>> vk.scipy.signal.resample_poly(vk.ones(100, "float32"), 3, 2).shape
    (150,)
    """
    op = "resample_poly"
    x, axis = as_signal(op, x, axis, first_device(window))
    up, down = _as_factor(op, "up", up), _as_factor(op, "down", down)
    require_choice(op, "padtype", padtype, (*_STATISTICS, *EXTENSION_MODES))
    if cval is not None and padtype != "constant":
        raise ValueError(f"{op}: cval needs the padtype 'constant', not {padtype!r}")
    up, down = up // math.gcd(up, down), down // math.gcd(up, down)
    if up == down:
        return x.copy()
    if not isinstance(window, list) and not getattr(window, "shape", ()):
        factor = max(up, down)
        is_hashable = not isinstance(window, tuple) or all(map(np.isscalar, window))
        design: Callable[..., Array] = _lowpass if is_hashable else _lowpass.__wrapped__
        designed = design(op, 2 * _HALF_WIDTH * factor + 1, factor, window)
        window = designed.astype(x.dtype if x.dtype.kind in "fc" else float)
    taps = _as_taps(op, window, x)
    taps = taps * up if up > 1 else taps
    part = (up, down), (taps.size - 1) // 2, ceil_div(x.shape[axis] * up, down)
    if padtype not in _STATISTICS:
        return _polyphase(taps, x, axis, *part, padtype, cval or 0)
    x = cast_to(x, taps.dtype)
    level = _STATISTICS[padtype](x, axis, keepdims=True)
    return _polyphase(taps, x - level, axis, *part) + level


@prefix_errors
def decimate(
    x: TensorLike,
    q: SupportsIndex,
    n: SupportsIndex | None = None,
    ftype: Any = "iir",
    axis: SupportsIndex = -1,
    zero_phase: bool = True,
) -> VkTensor:
    """Every `q`-th sample of `x`, after a low-pass filter of order `n`.

    `ftype` is "iir" for a Chebyshev filter (of order 8 by default), "fir" for a Hamming window (of
    order `20 * q`), or one of SciPy's `dlti` systems. With `zero_phase` there is no delay.
    """
    x, axis = as_signal("decimate", x, axis)
    q = _as_factor("decimate", "q", shapes.as_int("decimate", "q", q))
    order = None if n is None else shapes.as_int("decimate", "n", n)
    dtype = x.dtype if x.dtype.char in "fdFD" else dtypes.FLOAT64
    signal = import_scipy("decimate", "signal")
    if not isinstance(ftype, signal.dlti):
        require_choice("decimate", "ftype", ftype, ("iir", "fir"))

    def by_taps(h: Array) -> VkTensor:
        delay, length = (h.size - 1) // 2 if zero_phase else 0, ceil_div(x.shape[axis], q)
        return _polyphase(_as_taps("decimate", h, x), x, axis, (1, q), delay, length)

    if ftype == "fir":
        size = 1 + (2 * _HALF_WIDTH * q if order is None else order)
        return by_taps(_lowpass("decimate", size, q, "hamming").astype(dtype))
    if ftype == "iir":
        sos = _chebyshev_lowpass(8 if order is None else order, q)
    else:
        zpk, tf = ftype.to_zpk(), ftype.to_tf()
        if not zpk.poles.size:
            return by_taps(tf.num / tf.den)
        if np.iscomplex([*zpk.poles, *zpk.zeros, zpk.gain]).any():
            return _every(q, (filtfilt if zero_phase else lfilter)(tf.num, tf.den, x, axis), axis)
        sos = signal.zpk2sos(zpk.zeros, zpk.poles, zpk.gain)
    return _every(q, (sosfiltfilt if zero_phase else sosfilt)(sos.astype(dtype), x, axis), axis)


def _every(step: int, x: VkTensor, axis: int) -> VkTensor:
    """Every `step`-th sample, as a copy, which frees the others."""
    return as_viewable_buffer(x)[(*[slice(None)] * axis, slice(None, None, step))].copy()
