"""The four types of cosine and sine transform along one axis, each by one Fourier transform.

Types 2 to 4 use Makhoul's order: the even samples, then the odd ones backward. The Fourier
transform then has the signal's own length. A sine transform of those types is the cosine transform
with every other sign flipped on one side, and the order reversed on the other.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import vkarray as vk
from vkarray._api.operands import append_unit_axes, as_viewable_buffer
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

_SQRT_2 = math.sqrt(2)


@dataclass(frozen=True)
class AxisTransform:
    """Its methods take a real Buffer with `n` elements along `axis`, and do not change it."""

    is_sine: bool
    axis: int
    n: int
    scale: float
    orthogonalize: bool

    def type1(self, x: VkTensor) -> VkTensor:
        n = self.n
        if self.is_sine:
            padded = self._join(vk.zeros_like(self._slice(x, 0, 1)), x)
            spectrum = self._rfft(padded, 2 * (n + 1))
            return self._slice(spectrum.imag, 1, n + 1) * (-2 * self.scale)
        mirrored = self._join(x, self._slice(x, -2, 0, -1))
        self._scale_ends(self._slice(mirrored, 0, n, n - 1), _SQRT_2)
        y = self._rfft(mirrored, 2 * (n - 1)).real * self.scale
        self._scale_ends(self._slice(y, 0, n, n - 1), 1 / _SQRT_2)
        return y

    def type2(self, x: VkTensor) -> VkTensor:
        n = self.n
        twiddles = self._twiddles(x, n // 2 + 1, -1 / (2 * n)) * (2 * self.scale)
        self._scale_ends(twiddles[:1], 1 / _SQRT_2)
        z = self._rfft(self._reordered(x, flip_odd=self.is_sine), n) * twiddles
        # Frequency k gives result k as its real part, and result n - k as minus its imaginary part.
        rest = self._slice(z.imag, 1, (n + 1) // 2)
        if self.is_sine:
            return self._join(-rest, self._reversed(z.real))
        return self._join(z.real, -self._reversed(rest))

    def type3(self, x: VkTensor) -> VkTensor:
        n, x = self.n, self._reversed(x) if self.is_sine else x
        twiddles = self._twiddles(x, n // 2 + 1, 1 / (2 * n)) * self.scale
        self._scale_ends(twiddles[:1], _SQRT_2)
        first = vk.zeros_like(self._slice(x, 0, 1))
        mirrored = self._join(first, self._slice(x, n - 1, (n - 1) // 2, -1))
        z = (self._slice(x, 0, n // 2 + 1) - 1j * mirrored) * twiddles
        reordered = ops.irfft(z, n=n, axis=self.axis, norm="forward")
        y = vk.empty(x.shape, x.dtype, device=x.device, storage="buffer")
        odd = self._slice(reordered, n - 1, (n - 1) // 2, -1)
        self._slice(y, 0, n, 2)[...] = self._slice(reordered, 0, (n + 1) // 2)
        self._slice(y, 1, n, 2)[...] = -odd if self.is_sine else odd
        return y

    def type4(self, x: VkTensor) -> VkTensor:
        n = self.n
        z = self._reordered(x, flip_odd=not self.is_sine) * self._twiddles(x, n, -1 / n)
        z = ops.fft(z, n=n, axis=self.axis, norm="backward")
        twiddles = self._twiddles(x, n, -1 / (2 * n), first=0.5) * (2 * self.scale)
        y = z.real * twiddles.real - z.imag * twiddles.imag
        return self._reversed(y).copy() if self.is_sine else y

    def _slice(self, x: VkTensor, start: int | None, stop: int | None, step: int = 1) -> VkTensor:
        return as_viewable_buffer(x)[(*(slice(None),) * self.axis, slice(start, stop, step))]

    def _reversed(self, x: VkTensor) -> VkTensor:
        return self._slice(x, None, None, -1)

    def _join(self, *parts: VkTensor) -> VkTensor:
        return ops.concat(*parts, axis=self.axis)

    def _rfft(self, x: VkTensor, n: int) -> VkTensor:
        return ops.rfft(x, n=n, axis=self.axis, norm="backward")

    def _reordered(self, x: VkTensor, *, flip_odd: bool) -> VkTensor:
        odd = self._reversed(self._slice(x, 1, None, 2))
        return self._join(self._slice(x, 0, None, 2), -odd if flip_odd else odd)

    def _twiddles(self, x: VkTensor, count: int, step: float, first: float = 0) -> VkTensor:
        """exp(iπ k step) for `count` values of k from `first` on, to broadcast along the axis."""
        k = vk.arange(first, count, dtype=x.dtype, device=x.device, storage="buffer")
        return append_unit_axes(vk.exp(k * (1j * math.pi * step)), x.ndim - 1 - self.axis)

    def _scale_ends(self, ends: VkTensor, factor: float) -> None:
        """The matrix is orthogonal only if its rows or columns at the ends are scaled."""
        if self.orthogonalize:
            ends *= factor
