"""Power and cross spectra, averaged over segments."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    make_complex,
    prefix_errors,
    require_choice,
    slice_axis,
)
from vkarray._core import dtypes, shapes
from vkarray._scipy.signal.operands import as_signal, extend
from vkarray._scipy.signal.segmenting import Detrend, Segmenting, Window, squared_modulus
from vkarray._tensor.tensor import VkTensor

__all__ = ["coherence", "csd", "periodogram", "welch"]


def _average(segmenting: Segmenting, power: VkTensor, average: str, axis: int) -> VkTensor:
    """The average over segments, with the frequencies moved to `axis`."""
    require_choice(segmenting.op, "average", average, ("mean", "median"))
    count = power.shape[-2]
    if average == "mean":
        power, divisor = power.sum(-2), float(count)
    else:
        if power.dtype.kind == "c":
            power = make_complex(vk.median(power.real, -2), vk.median(power.imag, -2))
        else:
            power = vk.median(power, -2)
        # The expected median of exponential samples of mean 1 is 1 - 1/2 + 1/3 - ...
        terms = 1 / np.arange(1, count + count % 2)
        divisor = float(terms[::2].sum() - terms[1::2].sum())
    return vk.moveaxis(segmenting.folded(power, 1 / divisor), -1, axis)


def _welch(
    op: str,
    x: TensorLike,
    fs: float,
    sizes: tuple[Window, Any, Any, Any],
    detrend: Detrend,
    onesided: bool,
    scaling: str,
    axis: SupportsIndex,
    average: str,
) -> tuple[VkTensor, VkTensor]:
    """`sizes` is (window, nperseg, noverlap, nfft)."""
    x = as_tensor(op, x)
    if not x.size:
        return vk.empty(x.shape, device=x.device), vk.empty(x.shape, device=x.device)
    x, axis = as_signal(op, x, axis)
    segmenting = Segmenting.of(op, x.shape[axis], *sizes, onesided and x.dtype.kind != "c")
    z = segmenting.transforms(x, axis, detrend, segmenting.scale(scaling, fs))
    power = _average(segmenting, squared_modulus(z), average, axis)
    return segmenting.frequencies(fs, x.device), power


@prefix_errors
def welch(
    x: TensorLike,
    fs: float = 1.0,
    window: Window = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: SupportsIndex = -1,
    average: str = "mean",
) -> tuple[VkTensor, VkTensor]:
    """The frequencies and the power spectrum of `x`, as the `average` over overlapping segments.

    Segments have `nperseg` samples (256, or as many as the window has), overlap by `noverlap`
    (half), and are detrended, windowed and zero-padded to `nfft`. `detrend` is a type of `detrend`,
    `False`, or a function of a tensor with the samples last. `scaling` is "density", per unit of
    the sampling rate `fs`, or "spectrum". A complex signal always gets both sides.

    >>> f, power = vk.scipy.signal.welch(vk.cos(np.pi / 4 * vk.arange(1024)), fs=8)
    >>> float(f[power.argmax()])
    1.0
    """
    sizes = window, nperseg, noverlap, nfft
    return _welch("welch", x, fs, sizes, detrend, return_onesided, scaling, axis, average)


@prefix_errors
def periodogram(
    x: TensorLike,
    fs: float = 1.0,
    window: Window | None = "boxcar",
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: SupportsIndex = -1,
) -> tuple[VkTensor, VkTensor]:
    """`welch` with one segment: all of `x`, cropped or zero-padded to `nfft` samples."""
    x, size = as_tensor("periodogram", x), None
    if x.size:
        x, axis = as_signal("periodogram", x, axis)
        size = x.shape[axis] if nfft is None else min(int(nfft), x.shape[axis])
        x = slice_axis(x, axis, 0, max(size, 1))
    sizes = "boxcar" if window is None else window, size, 0, nfft
    return _welch("periodogram", x, fs, sizes, detrend, return_onesided, scaling, axis, "mean")


def _csd(
    op: str,
    x: TensorLike,
    y: TensorLike,
    fs: float,
    sizes: tuple[Window, Any, Any, Any],
    detrend: Detrend,
    onesided: bool,
    scaling: str,
    axis: SupportsIndex,
    average: str,
) -> tuple[VkTensor, VkTensor]:
    if x is y:
        return _welch(op, x, fs, sizes, detrend, onesided, scaling, axis, average)
    x, y = (vk.moveaxis(*as_signal(op, each, axis), -1) for each in as_tensors(op, x, y))
    outer = shapes.broadcast(op, x.shape[:-1], y.shape[:-1])
    axis = shapes.as_axis(op, axis, len(outer) + 1)
    shorter, size = sorted((x.shape[-1], y.shape[-1]))
    if not x.size or not y.size:
        shape = (*outer[:axis], shorter, *outer[axis:])
        return vk.empty(shape, device=x.device), vk.empty(shape, device=x.device)
    dtype = np.result_type(x.dtype, y.dtype, dtypes.FLOAT32)
    segmenting = Segmenting.of(op, size, *sizes, onesided and dtype.kind != "c")
    scale = segmenting.scale(scaling, fs)

    def transforms(signal: VkTensor) -> VkTensor:
        padded = extend(cast_to(signal, dtype), signal.ndim - 1, 0, size - signal.shape[-1])
        return segmenting.transforms(padded, -1, detrend, scale)

    power = as_viewable_buffer(transforms(x).conj() * transforms(y))
    return segmenting.frequencies(fs, x.device), _average(segmenting, power, average, axis)


@prefix_errors
def csd(
    x: TensorLike,
    y: TensorLike,
    fs: float = 1.0,
    window: Window = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: SupportsIndex = -1,
    average: str = "mean",
) -> tuple[VkTensor, VkTensor]:
    """The frequencies and the cross spectrum, the average of `conj(X) * Y`, as in `welch`.

    The shorter signal is padded with zeros, and the other axes are broadcast. The spectrum is
    complex, unless `x is y`.
    """
    sizes = window, nperseg, noverlap, nfft
    return _csd("csd", x, y, fs, sizes, detrend, return_onesided, scaling, axis, average)


@prefix_errors
def coherence(
    x: TensorLike,
    y: TensorLike,
    fs: float = 1.0,
    window: Window = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    axis: SupportsIndex = -1,
) -> tuple[VkTensor, VkTensor]:
    """The frequencies, and `abs(csd(x, y)) ** 2` divided by the `welch` of each: from 0 to 1."""
    x, y = as_tensors("coherence", x, y)
    sizes, onesided = (window, nperseg, noverlap, nfft), "c" not in (x.dtype.kind, y.dtype.kind)
    (frequencies, xx), (_, yy), (_, xy) = (
        _csd("coherence", *pair, fs, sizes, detrend, onesided, "density", axis, "mean")
        for pair in [(x, x), (y, y), (x, y)]
    )
    # Squaring first could overflow or underflow.
    return frequencies, (abs(xy) / xx) * (abs(xy) / yy)
