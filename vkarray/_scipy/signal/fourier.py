"""Filters that change the Fourier transform of a whole signal: resampling, and Hilbert's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import (
    as_inexact,
    as_viewable_buffer,
    prefix_errors,
    require_choice,
    to_accumulator,
)
from vkarray._core import dtypes, shapes
from vkarray._runtime.device import Device
from vkarray._scipy.modules import import_scipy
from vkarray._scipy.signal.operands import along, as_signal, constant
from vkarray._scipy.signal.segmenting import Window
from vkarray._tensor.tensor import VkTensor

__all__ = ["hilbert", "resample"]


def hilbert(x: TensorLike, N: SupportsIndex | None = None, axis: SupportsIndex = -1) -> VkTensor:
    """The analytic signal of a real `x`: `x` plus `1j` times its Hilbert transform.

    `x` is first cropped or zero-padded to `N` samples. The result's modulus is the envelope.

    >>> abs(vk.scipy.signal.hilbert([1.0, 0.0, -1.0, 0.0])).round(3).tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    x, axis = as_signal("hilbert", x, axis)
    size = x.shape[axis] if N is None else shapes.as_int("hilbert", "N", N)
    if x.dtype.kind == "c" or size < 1:
        raise ValueError(f"hilbert: needs a real x and a positive N, not {x.dtype} and {size}")
    spectrum = vk.fft.rfft(x, size, axis)
    bins = along(vk.arange(size // 2 + 1, device=x.device), axis, x.ndim)
    # The inverse pads with zeros, which stand for the negative frequencies.
    doubled = vk.where((bins > 0) & (bins < (size + 1) // 2), spectrum + spectrum, spectrum)
    return vk.fft.ifft(doubled, size, axis)


def _spectral_weights(window: Any, size: int, device: Device) -> VkTensor:
    """The weight of each frequency, in the order of `fftfreq`."""
    if callable(window):
        window = window(vk.fft.fftfreq(size, device=device))
    elif not hasattr(window, "shape"):
        centered = import_scipy("resample", "signal").get_window(window, size)
        return constant(np.fft.fftshift(centered), dtypes.FLOAT64, device)
    weights = as_tensor("resample", window, device)
    if weights.shape != (size,):
        raise ValueError(f"resample: the window must have the shape {(size,)}, not {weights.shape}")
    return as_viewable_buffer(as_inexact(weights))


@prefix_errors
def resample(
    x: TensorLike,
    num: SupportsIndex,
    t: TensorLike | None = None,
    axis: SupportsIndex = 0,
    window: Window | Callable[[VkTensor], TensorLike] | None = None,
    domain: str = "time",
) -> VkTensor | tuple[VkTensor, VkTensor]:
    """A periodic signal at `num` samples, by cropping or zero-padding its Fourier transform.

    With `domain="freq"`, `x` is that transform. `window` weights the frequencies: it is a name for
    `get_window`, their weights, or a function of a tensor of them. Given the evenly spaced times
    `t`, it also returns the new ones.

    >>> vk.scipy.signal.resample([3.0, 1.0], 4).round(3).tolist()
    [3.0, 2.0, 1.0, 2.0]
    """
    require_choice("resample", "domain", domain, ("time", "freq"))
    x, axis = as_signal("resample", x, axis)
    size, num = x.shape[axis], shapes.as_int("resample", "num", num)
    if size < 1 or num < 1:
        raise ValueError(f"resample: cannot take {size} samples to {num}")
    x = vk.moveaxis(as_viewable_buffer(to_accumulator(as_inexact(x))), axis, -1)
    weights = None if window is None else _spectral_weights(window, size, x.device)
    if domain == "time" and x.dtype.kind != "c":
        y = _resample_real(x, num, weights)
    else:
        y = _resample_spectrum(vk.fft.fft(x) if domain == "time" else x, num, weights)
    y = vk.moveaxis(as_viewable_buffer(y), -1, axis)
    if t is None:
        return y
    t = as_viewable_buffer(as_tensor("resample", t, x.device))
    return y, t[0] + (t[1] - t[0]) * (size / num) * vk.arange(num, device=x.device)


def _resample_real(x: VkTensor, num: int, weights: VkTensor | None) -> VkTensor:
    size = x.shape[-1]
    shorter = min(size, num)
    kept = shorter // 2 + 1
    spectrum = as_viewable_buffer(vk.fft.rfft(x, norm="forward"))[..., :kept]
    if weights is not None:  # a frequency stands for its negative too
        mirrored = as_viewable_buffer(vk.roll(weights[::-1], 1))
        spectrum *= (weights[:kept] + mirrored[:kept]) / 2
    if shorter % 2 == 0 and num != size:  # the shorter length has one bin for two of the longer's
        spectrum[..., -1] *= 2 if num < size else 0.5
    return vk.fft.irfft(spectrum, num, norm="forward")


def _resample_spectrum(spectrum: VkTensor, num: int, weights: VkTensor | None) -> VkTensor:
    size = spectrum.shape[-1]
    shorter = min(size, num)
    spectrum = as_viewable_buffer((spectrum if weights is None else spectrum * weights) / size)
    half, negative = shorter // 2, (shorter - 1) // 2
    result = vk.zeros((*spectrum.shape[:-1], num), spectrum.dtype, device=spectrum.device)
    result[..., : half + 1] = spectrum[..., : half + 1]
    result[..., num - negative :] = spectrum[..., size - negative :]
    if shorter % 2 == 0 and num < size:
        result[..., half] += spectrum[..., -half]
    elif shorter % 2 == 0 and num > size:
        result[..., half] = result[..., -half] = spectrum[..., half] / 2
    return vk.fft.ifft(result, norm="forward")
