"""Signal processing: 1-D convolution and correlation, window functions, and phase unwrapping."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import SupportsIndex

from vkarray._api.arguments import TensorLike, as_operand, as_tensors
from vkarray._api.array_creation.basic import ones
from vkarray._api.array_creation.ranges import arange
from vkarray._api.mathematics.calculus import diff
from vkarray._api.mathematics.floating import as_real_tensor
from vkarray._api.operands import (
    as_viewable_buffer,
    cast_to,
    common_dtype,
    flatten,
    require_choice,
    require_vector,
    slice_axis,
)
from vkarray._api.statistics import cumulative
from vkarray._core import dtypes, shapes
from vkarray._storage.kinds import Storage
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "bartlett",
    "blackman",
    "convolve",
    "correlate",
    "hamming",
    "hanning",
    "i0",
    "kaiser",
    "unwrap",
]

_MODES = ("valid", "same", "full")  # NumPy also accepts a mode's index here


def _convolve_with_mode(
    op: str, a: VkTensor, v: VkTensor, mode: str | int, round_up: bool = False
) -> VkTensor:
    """The part of the full convolution that `mode` selects.

    If that part cannot be centred exactly, its start is rounded down, or up with `round_up`.
    """
    mode = _MODES[mode] if isinstance(mode, int) and 0 <= mode < len(_MODES) else mode
    require_choice(op, "mode", mode, _MODES)
    if not a.size or not v.size:
        raise ValueError(f"{op}: cannot take an empty operand: the sizes are {a.size} and {v.size}")
    shorter, longer = sorted((a, v), key=len)
    dropped = {"full": 0, "same": shorter.size - 1, "valid": 2 * (shorter.size - 1)}[str(mode)]
    length, dtype = a.size + v.size - 1 - dropped, common_dtype(a, v)
    longer, shorter = cast_to(longer, dtype), cast_to(shorter, dtype)
    return ops._convolve(longer, shorter, start=((dropped + round_up) // 2,), shape=(length,))


def convolve(a: TensorLike, v: TensorLike, mode: str | int = "full") -> VkTensor:
    """The convolution of two vectors: the sum of `a[n - k] * v[k]` over k, for each n.

    "full" gives every n at which they overlap, "same" the central part with the length of the
    longer vector, and "valid" only the complete overlaps. The arithmetic is that of `matmul`. The
    sums are computed directly, not by FFT, so the cost is the product of the lengths, and small
    results are as accurate as large ones.

    >>> print(vk.convolve([1, 2, 3], [1, 1]), vk.convolve([1, 2, 3], [1, 1], "valid"))
    [1 3 5 3] [3 5]
    """
    vectors = [x if x.ndim else flatten(x) for x in as_tensors("convolve", a, v)]
    for name, x in zip("av", vectors, strict=True):
        require_vector("convolve", name, x)
    return _convolve_with_mode("convolve", vectors[0], vectors[1], mode)


def correlate(a: TensorLike, v: TensorLike, mode: str | int = "valid") -> VkTensor:
    """The sums of `a[n + k] * conj(v[k])` over k, with the modes of `convolve`."""
    a, v = as_tensors("correlate", a, v)
    require_vector("correlate", "a", a)
    require_vector("correlate", "v", v)
    v = as_viewable_buffer(ops.conj(v) if v.dtype.kind == "c" else v)[::-1]
    return _convolve_with_mode("correlate", a, v, mode, round_up=v.size > a.size)


def _window(op: str, points: float, function: Callable[[VkTensor], VkTensor]) -> VkTensor:
    """`function` sampled at evenly spaced points from -1 to 1, which are exactly symmetric."""
    try:
        count = float(points)
    except (TypeError, ValueError):
        raise TypeError(f"{op}: M must be a number of points, not {points!r}") from None
    if count <= 1:
        return ones(1 if count == 1 else 0)
    return function(arange(1 - count, count, 2) / (count - 1))


def bartlett(M: float) -> VkTensor:
    """The triangular window of `M` points, which is 0 at both ends."""
    return _window("bartlett", M, lambda t: 1 - abs(t))


def hanning(M: float) -> VkTensor:
    """Hann's window of `M` points: a raised cosine that is 0 at both ends."""
    return _window("hanning", M, lambda t: 0.5 + 0.5 * ops.cos(math.pi * t))


def hamming(M: float) -> VkTensor:
    """Hamming's window of `M` points: a raised cosine that is 0.08 at both ends."""
    return _window("hamming", M, lambda t: 0.54 + 0.46 * ops.cos(math.pi * t))


def blackman(M: float) -> VkTensor:
    """Blackman's window of `M` points, a sum of two cosines."""
    return _window(
        "blackman", M, lambda t: 0.42 + 0.5 * ops.cos(math.pi * t) + 0.08 * ops.cos(math.tau * t)
    )


def kaiser(M: float, beta: float) -> VkTensor:
    """Kaiser's window of `M` points. It is flat for a `beta` of 0, and narrows as that grows."""
    return _window("kaiser", M, lambda t: i0(beta * ops.sqrt(1 - t * t)) / i0(float(beta)))


def i0(x: TensorLike) -> VkTensor:
    """The modified Bessel function of the first kind and order 0. Integers count as float64."""
    return ops.i0(x)


def unwrap(
    p: TensorLike,
    discont: float | None = None,
    axis: SupportsIndex = -1,
    *,
    period: float = 2 * math.pi,
) -> VkTensor:
    """`p` with multiples of `period` added, so that no step along `axis` exceeds half of it.

    Steps smaller than `discont` are left as they are.
    """
    p = as_real_tensor("unwrap", p)
    period = as_operand("unwrap", period, p.device)
    discont = None if discont is None else as_operand("unwrap", discont, p.device)
    axis_index = shapes.as_axis("unwrap", axis, p.ndim)
    steps = diff(p, axis=axis_index)
    is_integer = dtypes.promote(steps, period).kind in "iu"
    half = period // 2 if is_integer else period / 2
    wrapped = (steps + half) % period - half
    if not is_integer or period % 2 == 0:  # a step of exactly half a period keeps its direction
        wrapped = ops.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_continuous = abs(steps) < (period / 2 if discont is None else discont)
    result = ops.astype(p, dtype=wrapped.dtype, storage=Storage.BUFFER)
    after_first = slice_axis(result, axis_index, 1, None)
    after_first[...] = after_first + cumulative.cumulative_sum(
        ops.where(is_continuous, 0, wrapped - steps), axis=axis_index
    )
    return result
