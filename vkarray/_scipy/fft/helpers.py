"""Sample frequencies, shifts, and the lengths that transform quickly."""

from __future__ import annotations

import functools
from typing import Any, SupportsIndex

from vkarray._api import fft_frequencies
from vkarray._api.fft_frequencies import fftshift, ifftshift
from vkarray._core import shapes
from vkarray._runtime.device import DeviceLike
from vkarray._tensor.tensor import VkTensor

__all__ = ["fftfreq", "fftshift", "ifftshift", "next_fast_len", "prev_fast_len", "rfftfreq"]

_MAX_TARGET = (1 << 64) // 11  # as in SciPy


def _check_namespace(op: str, xp: Any) -> None:
    # NumPy, or array-api-compat's wrapper of it, is SciPy's default, so it asks for nothing else.
    name = getattr(xp, "__name__", "").rpartition(".")[2]
    if xp is not None and name not in ("vkarray", "numpy"):
        raise ValueError(f"{op}: the result is a VkTensor, so xp cannot be {xp!r}")


def fftfreq(
    n: SupportsIndex, d: float = 1.0, *, xp: Any = None, device: DeviceLike = None
) -> VkTensor:
    """The frequencies of `fft` for `n` samples `d` apart: zero, the positive, then the negative.

    The result is a tensor, whether `xp` is None, `vkarray` or `numpy`.
    """
    _check_namespace("fftfreq", xp)
    return fft_frequencies.fftfreq(n, d, device)


def rfftfreq(
    n: SupportsIndex, d: float = 1.0, *, xp: Any = None, device: DeviceLike = None
) -> VkTensor:
    """The `n // 2 + 1` frequencies of `rfft`, from zero upward. The rest is as in `fftfreq`."""
    _check_namespace("rfftfreq", xp)
    return fft_frequencies.rfftfreq(n, d, device)


@functools.cache
def _odd_parts(bits: int, real: bool) -> list[int]:
    """The odd numbers of at most `bits` bits that have only the fast prime factors."""
    parts = [1]
    for prime in (3, 5) if real else (3, 5, 7, 11):
        for part in parts:  # which visits the new ones too
            if (part * prime).bit_length() <= bits:
                parts.append(part * prime)
    return parts


def _as_target(op: str, target: SupportsIndex) -> int:
    if not 0 <= (n := shapes.as_int(op, "target", target)) <= _MAX_TARGET:
        raise ValueError(f"{op}: target must be from 0 to {_MAX_TARGET}, not {n}")
    return n


def next_fast_len(target: SupportsIndex, real: bool = False) -> int:
    """The least length from `target` up with no prime factor above 11, or above 5 if `real`.

    >>> vk.scipy.fft.next_fast_len(1021), vk.scipy.fft.next_fast_len(13, real=True)
    (1024, 15)
    """
    n = _as_target("next_fast_len", target)
    parts = _odd_parts(n.bit_length(), bool(real))
    return n and min(part * shapes.ceil_pow2(shapes.ceil_div(n, part)) for part in parts)


def prev_fast_len(target: SupportsIndex, real: bool = False) -> int:
    """The greatest length up to `target` with no prime factor above 11, or above 5 if `real`."""
    n = _as_target("prev_fast_len", target)
    parts = _odd_parts(n.bit_length(), bool(real))
    return n and max(part * shapes.floor_pow2(n // part) for part in parts if part <= n)
