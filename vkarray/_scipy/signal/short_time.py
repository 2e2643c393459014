"""The short-time Fourier transform, its inverse, and spectrograms."""

from __future__ import annotations

from typing import SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    move_axes_last,
    prefix_errors,
    require_choice,
)
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ceil_div
from vkarray._scipy.parameters import warn
from vkarray._scipy.signal.operands import Array, as_signal, constant, extend, segments
from vkarray._scipy.signal.segmenting import (
    Detrend,
    Segmenting,
    Window,
    check_sizes,
    squared_modulus,
    window_values,
)
from vkarray._tensor.tensor import VkTensor

__all__ = ["istft", "spectrogram", "stft"]

_BOUNDARIES = {"even": "reflect", "odd": "antireflect", "constant": "edge", "zeros": "constant"}
_SCALINGS = {"spectrum": "spectrum", "psd": "density"}
# Where the squared windows add up to no more than this, the inverse cannot recover the signal.
_MIN_WEIGHT = 1e-10


def _is_onesided(op: str, x: VkTensor, asked: bool) -> bool:
    if asked and x.dtype.kind == "c":
        warn(op, "the input is complex, so both sides are returned")
    return asked and x.dtype.kind != "c"


def _no_segments(x: VkTensor) -> tuple[VkTensor, VkTensor, VkTensor]:
    frequencies, times, values = (vk.empty(x.shape, device=x.device) for _ in range(3))
    return frequencies, times, values


def _with_coordinates(
    segmenting: Segmenting, values: VkTensor, axis: int, fs: float, first_center: float
) -> tuple[VkTensor, VkTensor, VkTensor]:
    """The frequencies, the times, and `values` with the frequencies moved to `axis`."""
    starts = vk.arange(values.shape[-2], dtype=float, device=values.device) * segmenting.step
    values = vk.moveaxis(as_viewable_buffer(values), -1, axis)
    return segmenting.frequencies(fs, values.device), (starts + first_center) / fs, values


@prefix_errors
def stft(
    x: TensorLike,
    fs: float = 1.0,
    window: Window = "hann_periodic",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: SupportsIndex = -1,
    scaling: str = "spectrum",
) -> tuple[VkTensor, VkTensor, VkTensor]:
    """The frequencies, the times and the transform of each segment, which are as in `welch`.

    The frequencies replace `axis`, and the times are a new last axis. `boundary` ("zeros", "even",
    "odd", "constant" or `None`) extends both ends by half a segment, and `padded` adds zeros to
    fill the last one. `scaling` is "spectrum" or "psd".

    >>> f, t, z = vk.scipy.signal.stft(vk.ones(64), nperseg=16)
    >>> z.shape, vk.scipy.signal.istft(z)[1].round(3).tolist() == [1] * 64
    ((9, 9), True)
    """
    require_choice("stft", "scaling", scaling, [*_SCALINGS])
    require_choice("stft", "boundary", boundary, [*_BOUNDARIES, None])
    if not (x := as_tensor("stft", x)).size:
        return _no_segments(x)
    x, axis = as_signal("stft", cast_to(x, np.result_type(x.dtype, dtypes.FLOAT32)), axis)
    onesided = _is_onesided("stft", x, return_onesided)
    segmenting = Segmenting.of("stft", x.shape[axis], window, nperseg, noverlap, nfft, onesided)
    size = segmenting.size
    edge = 0 if boundary is None else size // 2
    fill = (size - x.shape[axis] - 2 * edge) % segmenting.step % size if padded else 0
    if boundary in ("zeros", None):
        x = extend(x, axis, edge, edge + fill)
    else:
        x = extend(extend(x, axis, edge, edge, _BOUNDARIES[boundary]), axis, 0, fill)
    z = segmenting.transforms(x, axis, detrend, segmenting.scale(_SCALINGS[scaling], fs))
    return _with_coordinates(segmenting, z, axis, fs, size / 2 if boundary is None else 0)


@prefix_errors
def spectrogram(
    x: TensorLike,
    fs: float = 1.0,
    window: Window = ("tukey_periodic", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Detrend = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: SupportsIndex = -1,
    mode: str = "psd",
) -> tuple[VkTensor, VkTensor, VkTensor]:
    """The frequencies, the times and the spectrum of each segment, laid out as in `stft`.

    Segments overlap by an eighth by default. `mode` is "psd" for the power, or "complex",
    "magnitude", "angle", or "phase" for the angle unwrapped along the frequencies.
    """
    op = "spectrogram"
    require_choice(op, "mode", mode, ("psd", "complex", "magnitude", "angle", "phase"))
    if not (x := as_tensor(op, x)).size:
        return _no_segments(x)
    x, axis = as_signal(op, x, axis)
    onesided = _is_onesided(op, x, return_onesided)
    segmenting = Segmenting.of(op, x.shape[axis], window, nperseg, noverlap, nfft, onesided, 8)
    z = segmenting.transforms(x, axis, detrend, segmenting.scale(scaling, fs))
    if mode == "psd":
        z = segmenting.folded(squared_modulus(z))
    elif mode == "magnitude":
        z = abs(z)
    elif mode != "complex":
        z = vk.angle(z) if mode == "angle" else vk.unwrap(vk.angle(z))
    return _with_coordinates(segmenting, z, axis, fs, segmenting.size / 2)


def _overlap_add(pieces: VkTensor, step: int) -> VkTensor:
    """The sum of segments that start `step` apart. The last two axes are (segment, sample)."""
    *outer, count, size = pieces.shape
    axis, depth = len(outer), ceil_div(size, step)
    padded = extend(extend(pieces, axis + 1, 0, depth * step - size), axis, depth - 1, depth - 1)
    # Part j of segment i belongs to part i + j of the sum, so each sum is over an antidiagonal.
    parts = padded.reshape(*outer, padded.shape[axis], depth, step)[..., ::-1, :]
    sums = segments(parts, axis, depth, 1).diagonal(0, axis + 1, axis + 2).sum(-1)
    joined = as_viewable_buffer(sums).reshape(*outer, (count + depth - 1) * step)
    return joined[..., : size + (count - 1) * step]


def _min_weight(window: Array, step: int, count: int, edge: int) -> float:
    """The least sum of the squares of `count` windows, but for `edge` samples at each end."""
    depth = ceil_div(window.size, step)
    count = min(count, 2 * depth)  # more would only repeat the middle
    squares = np.pad(window**2, (0, (depth + count) * step - window.size))
    sums = squares.reshape(-1, step).cumsum(0)
    sums[count:] -= sums[:depth].copy()
    return float(sums.ravel()[edge : window.size + (count - 1) * step - edge].min(initial=np.inf))


@prefix_errors
def istft(
    Zxx: TensorLike,
    fs: float = 1.0,
    window: Window = "hann_periodic",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: SupportsIndex = -1,
    freq_axis: SupportsIndex = -2,
    scaling: str = "spectrum",
) -> tuple[VkTensor, VkTensor]:
    """The times and the signal whose `stft` is nearest to `Zxx`, given the same parameters.

    `nperseg` defaults to the even length that has as many frequencies. It warns if the windows
    leave a sample with no weight. As in SciPy, the times count along the result's first axis.
    """
    require_choice("istft", "scaling", scaling, [*_SCALINGS])
    z = as_tensor("istft", Zxx)
    time_axis, freq_axis = shapes.as_axes("istft", (time_axis, freq_axis), z.ndim)
    has_time_last = time_axis == z.ndim - 1
    z = move_axes_last(z, (time_axis, freq_axis))
    count, frequencies = z.shape[-2:]
    implied = 2 * (frequencies - 1) if input_onesided else frequencies
    size = implied if nperseg is None else int(nperseg)
    values = window_values("istft", window, size)
    if nfft is None:
        nfft = size if input_onesided and size == implied + 1 else implied
    noverlap = size // 2 if noverlap is None else int(noverlap)
    check_sizes("istft", size, noverlap, int(nfft))
    if not count:
        raise ValueError(f"istft: there are no segments along time_axis={time_axis}")
    step, edge = size - noverlap, size // 2 if boundary else 0
    if _min_weight(values, step, count, edge) <= _MIN_WEIGHT:
        warn("istft", "NOLA condition failed: the windows leave some samples with no weight")

    scale = Segmenting("istft", values, size, step, size, False).scale(_SCALINGS[scaling], fs)
    inverse = vk.fft.irfft if input_onesided else vk.fft.ifft
    pieces = as_viewable_buffer(inverse(cast_to(z, np.result_type(z.dtype, 1j)), int(nfft)))[
        ..., :size
    ]
    dtype = dtypes.real_part(pieces.dtype)
    sums = _overlap_add(pieces * constant(values / scale, dtype, z.device), step)
    squares = vk.broadcast_to(constant(values**2, dtype, z.device), (count, size))
    weights = _overlap_add(squares, step)
    kept = slice(edge, sums.shape[-1] - edge)
    x = sums[..., kept] / vk.where(weights[kept] > _MIN_WEIGHT, weights[kept], 1)
    if not has_time_last:
        x = vk.moveaxis(as_viewable_buffer(x), -1, time_axis - (freq_axis < time_axis))
    return vk.arange(x.shape[0], dtype=float, device=x.device) / fs, x
