"""Trends and local fits: detrending and the Savitzky-Golay filter."""

from __future__ import annotations

import functools
import itertools
from typing import SupportsIndex

import numpy as np
from numpy.polynomial import legendre

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._api.operands import (
    as_inexact,
    as_viewable_buffer,
    cast_to,
    require_choice,
    slice_axis,
)
from vkarray._core import dtypes, shapes
from vkarray._scipy.parameters import as_float, on_host
from vkarray._scipy.signal.convolution import convolve_along
from vkarray._scipy.signal.operands import Array, along, as_signal, constant, extend
from vkarray._tensor.tensor import VkTensor

__all__ = ["detrend", "savgol_filter"]

_SAVGOL_MODES = {"mirror": "reflect", "nearest": "edge", "constant": "constant", "wrap": "wrap"}


def _without_line(x: VkTensor, axis: int) -> VkTensor:
    """`x` minus its least-squares line along `axis`."""
    size, real = x.shape[axis], dtypes.real_part(x.dtype)
    centered = x - x.mean(axis, keepdims=True)
    if size == 1:
        return centered
    # The ramp has mean 0 and norm 1, so its product with the data is their coefficient.
    steps = vk.arange(1 - size, size, 2, device=x.device).astype(real)
    ramp = along(steps * (3 / (size * (size * size - 1))) ** 0.5, axis, x.ndim)
    return centered - ramp * (centered * ramp).sum(axis, keepdims=True)


def detrend(
    data: TensorLike,
    axis: SupportsIndex = -1,
    type: str = "linear",
    bp: TensorLike = 0,
    overwrite_data: bool = False,
) -> VkTensor:
    """`data` minus its least-squares line along `axis`, or its mean if `type` is "constant".

    A new line starts at each of the indices `bp`. A NaN spoils only its own piece. `data` is never
    overwritten, which `overwrite_data` only permits.

    >>> vk.scipy.signal.detrend([1.0, 5.0, 3.0]).round(3).tolist()
    [-1.0, 2.0, -1.0]
    """
    require_choice("detrend", "type", type, ("linear", "l", "constant", "c"))
    x, axis = as_signal("detrend", data, axis)
    if type in ("constant", "c"):
        x = as_inexact(x)
        return x - x.mean(axis, keepdims=True) if x.size else x.copy()
    x = x if x.dtype.char in "fdFD" else cast_to(x, dtypes.FLOAT64)
    size = x.shape[axis]
    breaks = sorted({0, size, *shapes.as_ints("detrend", "bp", on_host(bp).ravel())})
    if breaks[0] < 0 or breaks[-1] > size:
        raise ValueError(f"detrend: the breakpoints {bp!r} must lie from 0 to the length, {size}")
    if not x.size:
        return x.copy()
    pieces = [
        _without_line(slice_axis(x, axis, *ends), axis) for ends in itertools.pairwise(breaks)
    ]
    return pieces[0] if len(pieces) == 1 else vk.concat(pieces, axis=axis)


@functools.lru_cache(maxsize=32)
def _polynomial_fit(size: int, order: int, deriv: int, delta: float) -> tuple[Array, Array, Array]:
    """Three matrices for a least-squares polynomial through `size` samples, `delta` apart.

    The first takes the samples to the polynomial's coefficients. The second takes those to its
    derivative at each sample, and the third to that in the middle.
    """
    # Legendre polynomials on [-1, 1] keep the fit well conditioned.
    half_width = max(size - 1, 1) / 2
    points = (np.arange(size) - (size - 1) / 2) / half_width
    derivatives = legendre.legder(np.eye(order + 1), deriv, scl=1 / (half_width * delta))
    fit = np.linalg.pinv(legendre.legvander(points, order))
    return fit, legendre.legval(points, derivatives).T, np.asarray(legendre.legval(0, derivatives))


def savgol_filter(
    x: TensorLike,
    window_length: SupportsIndex,
    polyorder: SupportsIndex,
    deriv: SupportsIndex = 0,
    delta: float = 1.0,
    axis: SupportsIndex = -1,
    mode: str = "interp",
    cval: float = 0.0,
) -> VkTensor:
    """The value, or derivative `deriv`, of a polynomial fitted to the window around each sample.

    Samples are `delta` apart. With "interp", the first and last windows' polynomials give the ends.
    The other modes extend `x`: "mirror", "nearest", "wrap", or "constant" for `cval`. float32 stays
    float32, and other real dtypes give float64.

    >>> vk.scipy.signal.savgol_filter([1.0, 4.0, 9.0, 16.0], 3, 2, deriv=1).round(3).tolist()
    [2.0, 4.0, 6.0, 8.0]
    """
    op = "savgol_filter"
    require_choice(op, "mode", mode, ["interp", *_SAVGOL_MODES])
    x, axis = as_signal(op, x, axis)
    dtypes.require_kind(op, "x", x.dtype, "biuf")
    x = x if x.dtype == dtypes.FLOAT32 else cast_to(x, dtypes.FLOAT64)
    width, order, deriv = shapes.as_ints(op, "each size", (window_length, polyorder, deriv))
    size, half = x.shape[axis], width // 2
    if not 0 <= order < width or deriv < 0:
        raise ValueError(
            f"{op}: needs 0 <= polyorder < window_length and 0 <= deriv, but they are "
            f"{order}, {width} and {deriv}"
        )
    if mode == "interp" and width > size:
        raise ValueError(f"{op}: for 'interp', window_length {width} must not exceed x's {size}")
    spacing = as_float(op, "delta", delta) if deriv else 1.0
    if not spacing:
        raise ZeroDivisionError(f"{op}: a derivative needs a delta that is not 0")
    if not x.size:
        return x.copy()
    fit, at_samples, at_middle = _polynomial_fit(width, order, deriv, spacing)
    taps = constant((at_middle @ fit)[::-1], x.dtype, x.device)
    if mode != "interp":
        extended = extend(x, axis, width - 1 - half, half, _SAVGOL_MODES[mode], cval)
        return convolve_along(extended, taps, axis, width - 1, size)
    y = convolve_along(x, taps, axis, half, size)
    samples, results = (vk.moveaxis(as_viewable_buffer(each), axis, -1) for each in (x, y))
    for window, end in [(slice(width), slice(half)), (slice(-width, None), slice(-half, None))]:
        if half:
            coefficients = samples[..., window] @ constant(fit.T, x.dtype, x.device)
            results[..., end] = coefficients @ constant(at_samples[end].T, x.dtype, x.device)
    return y
