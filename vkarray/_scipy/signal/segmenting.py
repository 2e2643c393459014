"""The windowed segments of a signal and their transforms, which all the spectra are made from."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_viewable_buffer, cast_to, require_choice
from vkarray._core import dtypes
from vkarray._runtime.device import Device
from vkarray._scipy.modules import import_scipy
from vkarray._scipy.parameters import on_host, warn
from vkarray._scipy.signal.operands import Array, constant, segments
from vkarray._scipy.signal.smoothing import detrend as remove_trend
from vkarray._tensor.tensor import VkTensor

# The window's values, or a name or tuple for SciPy's `get_window`.
Window: TypeAlias = str | tuple[Any, ...] | TensorLike
Detrend: TypeAlias = str | bool | Callable[[VkTensor], TensorLike] | None

_DEFAULT_SIZE = 256
_MAX_CACHED_WINDOW = 1 << 16


def _named_window(op: str, name: Any, size: int) -> Array:
    return np.asarray(import_scipy(op, "signal").get_window(name, size))


_cached_window = functools.lru_cache(maxsize=32)(_named_window)


def window_values(op: str, window: Window, size: int | None) -> Array:
    """The window on the host. A named one needs a `size`; values must have it if it is given."""
    if size is not None and size < 1:
        raise ValueError(f"{op}: nperseg must be positive, not {size}")
    if isinstance(window, str | tuple):
        assert size is not None
        is_plain = all(isinstance(each, str | int | float) for each in window)
        make = _cached_window if is_plain and size <= _MAX_CACHED_WINDOW else _named_window
        return make(op, window, size)
    values = on_host(window)
    if values.ndim != 1 or not values.size or size not in (None, values.size):
        raise ValueError(f"{op}: a window of shape {values.shape} is no vector of nperseg={size}")
    dtypes.require_kind(op, "the window", values.dtype, "biuf")
    return values.astype(float, copy=False)


@dataclass(frozen=True)
class Segmenting:
    """How signals are cut into segments and transformed."""

    op: str
    window: Array  # of `size` values, or of one that they all have
    size: int
    step: int
    nfft: int
    onesided: bool

    @classmethod
    def of(
        cls,
        op: str,
        size: int,
        window: Window,
        nperseg: Any,
        noverlap: Any,
        nfft: Any,
        onesided: bool,
        overlap_divisor: int = 2,
    ) -> Segmenting:
        """From the arguments for signals of `size` samples."""
        nperseg = None if nperseg is None else int(nperseg)
        if isinstance(window, str | tuple):
            nperseg = _DEFAULT_SIZE if nperseg is None else nperseg
            if nperseg > size:
                warn(op, f"nperseg={nperseg} is greater than the signal's length; using {size}")
                nperseg = size
        if isinstance(window, str) and window == "boxcar" and nperseg > 0:
            values = np.ones(1)  # a periodogram's window is as long as the signal
        else:
            values = window_values(op, window, nperseg)
            nperseg = values.size
        noverlap = nperseg // overlap_divisor if noverlap is None else int(noverlap)
        nfft = nperseg if nfft is None else int(nfft)
        if nperseg > size:
            raise ValueError(f"{op}: the window has {nperseg} samples, but the signal only {size}")
        check_sizes(op, nperseg, noverlap, nfft)
        return cls(op, values, nperseg, nperseg - noverlap, nfft, bool(onesided))

    def scale(self, scaling: str, fs: float) -> Any:
        """The factor on the transforms that makes their squares a density or a spectrum."""
        require_choice(self.op, "scaling", scaling, ("density", "spectrum"))
        if scaling == "spectrum":
            return 1 / abs(self.size * self.window.mean())
        if not fs > 0:
            raise ValueError(f"{self.op}: a density needs a positive fs, not {fs}")
        return 1 / np.sqrt(fs * self.size * (self.window @ self.window) / self.window.size)

    def frequencies(self, fs: float, device: Device) -> VkTensor:
        function = vk.fft.rfftfreq if self.onesided else vk.fft.fftfreq
        return function(self.nfft, 1 / fs, device=device)

    def transforms(self, x: VkTensor, axis: int, detrend: Detrend, scale: Any) -> VkTensor:
        """The transform of each segment along `axis`, as (other axes, segment, frequency)."""
        dtype = np.result_type(x.dtype, dtypes.FLOAT32)
        x = vk.moveaxis(as_viewable_buffer(cast_to(x, dtype)), axis, -1)
        pieces = segments(x, x.ndim - 1, self.size, self.step)
        if callable(detrend):
            pieces = as_tensor(self.op, detrend(pieces.copy()), x.device)
        elif detrend:
            pieces = remove_trend(pieces, type=str(detrend))
        pieces = pieces * constant(self.window * scale, dtypes.real_part(dtype), x.device)
        if self.onesided:
            return as_viewable_buffer(vk.fft.rfft(pieces.real, self.nfft))
        return as_viewable_buffer(vk.fft.fft(pieces, self.nfft))

    def folded(self, power: VkTensor, factor: float = 1) -> VkTensor:
        """`power` times `factor`. If it is one-sided, it gains that of the negative frequencies."""
        power = as_viewable_buffer(power * factor)
        if self.onesided:
            power[..., 1 : (self.nfft + 1) // 2] *= 2
        return power


def check_sizes(op: str, nperseg: int, noverlap: int, nfft: int) -> None:
    if not noverlap < nperseg <= nfft:
        raise ValueError(
            f"{op}: needs noverlap < nperseg <= nfft, but they are {noverlap}, {nperseg} and {nfft}"
        )


def squared_modulus(z: VkTensor) -> VkTensor:
    real, imag = z.real, z.imag
    return real * real + imag * imag
