"""Convolution by Fourier transforms: of whole operands, or block by block."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensors
from vkarray._api.operands import (
    as_inexact,
    as_viewable_buffer,
    cast_to,
    require_choice,
    slice_axis,
)
from vkarray._core import dtypes, shapes
from vkarray._core.errors import ArgumentError
from vkarray._core.shapes import Shape, ShapeLike, ceil_div, ceil_pow2
from vkarray._scipy.signal.operands import extend, resized, segments
from vkarray._tensor.tensor import VkTensor

__all__ = ["fftconvolve", "oaconvolve"]

MODES = ("full", "same", "valid")
# A block is at least this many times the filter's length, so little of it is overlap.
_BLOCK_RATIO = 8


def as_operands(op: str, in1: Any, in2: Any, mode: str) -> tuple[VkTensor, VkTensor]:
    require_choice(op, "mode", mode, MODES)
    a, b = map(as_viewable_buffer, as_tensors(op, in1, in2))
    if a.ndim != b.ndim:
        raise ValueError(f"{op}: shapes {a.shape} and {b.shape} must have the same number of axes")
    return a, b


def kept_part(op: str, a: Shape, b: Shape, mode: str, axes: Sequence[int]) -> tuple[Shape, Shape]:
    """The first index and the shape of the part of a full convolution that `mode` keeps.

    The operands are only broadcast along the axes that are not in `axes`.
    """
    sizes = list(enumerate(zip(a, b, strict=True)))
    full = shape = tuple(m + n - 1 if axis in axes else max(m, n) for axis, (m, n) in sizes)
    if mode == "same":
        shape = a
    elif mode == "valid":
        if any(a[axis] > b[axis] for axis in axes) and any(a[axis] < b[axis] for axis in axes):
            raise ValueError(
                f"{op}: for the mode 'valid', one of the shapes {a} and {b} must be at least as "
                "large as the other on every axis"
            )
        shape = tuple(abs(m - n) + 1 if axis in axes else max(m, n) for axis, (m, n) in sizes)
    return tuple((m - n) // 2 for m, n in zip(full, shape, strict=True)), shape


def _fast_length(n: int) -> int:
    """A length of at least `n`. There are few, since each large one is compiled."""
    return min(odd * ceil_pow2(ceil_div(n, odd)) for odd in (1, 3, 5))


def _circular(a: VkTensor, b: VkTensor, lengths: dict[int, int]) -> VkTensor:
    """The circular convolution with these lengths, by axis. Other axes are broadcast."""
    if not lengths:
        return a * b
    axes, sizes = zip(*sorted(lengths.items()), strict=True)
    is_complex = "c" in (a.dtype.kind, b.dtype.kind)
    forward, inverse = (vk.fft.fftn, vk.fft.ifftn) if is_complex else (vk.fft.rfftn, vk.fft.irfftn)
    return inverse(forward(a, sizes, axes) * forward(b, sizes, axes), sizes, axes)


def convolve_by_fft(
    op: str, in1: Any, in2: Any, mode: str, axes: ShapeLike | None, *, in_blocks: bool
) -> VkTensor:
    a, b = as_operands(op, in1, in2, mode)
    if not a.ndim:
        return a * b
    if not a.size or not b.size:
        return vk.empty(0, device=a.device)
    try:
        asked = shapes.as_axes(op, axes, a.ndim)
    except TypeError as error:
        raise ArgumentError(*error.args) from None
    if not asked:
        raise ValueError(f"{op}: axes must not be empty")
    long_axes = [axis for axis in range(a.ndim) if a.shape[axis] > 1 and b.shape[axis] > 1]
    if any(a.shape[axis] != b.shape[axis] for axis in long_axes if axis not in asked):
        raise ValueError(f"{op}: shapes {a.shape} and {b.shape} must broadcast outside axes {axes}")
    long_axes = [axis for axis in long_axes if axis in asked]
    start, shape = kept_part(op, a.shape, b.shape, mode, long_axes)
    if long_axes:
        dtype = np.result_type(as_inexact(a).dtype, as_inexact(b).dtype, dtypes.FLOAT32)
        a, b = (
            cast_to(x, dtype if x.dtype.kind == "c" else dtypes.real_part(dtype)) for x in (a, b)
        )
    if a.size < b.size:
        a, b = b, a

    # Each axis that is cut into blocks becomes two, which shifts the later axes.
    lengths: dict[int, int] = {}
    overlaps: dict[int, int] = {}
    for axis in long_axes:
        at, first, count = axis + len(overlaps), start[axis], shape[axis]
        size, overlap = a.shape[at], b.shape[at] - 1
        block = ceil_pow2(_BLOCK_RATIO * overlap)
        if in_blocks and 2 * block <= count:
            # Overlap-save: blocks overlap in the input, so that their results need no adding.
            step = block - overlap
            after = max(first + ceil_div(count, step) * step - size, 0)
            a = segments(extend(a, at, overlap - first, after), at, block, step)
            b = vk.expand_dims(as_viewable_buffer(b), at)
            lengths[at + 1], overlaps[axis] = block, overlap
        else:  # the end may wrap around onto the results before `first`
            lengths[at] = _fast_length(max(size + overlap - first, first + count))
    result = _circular(a, b, lengths)
    for axis, (first, count) in enumerate(zip(start, shape, strict=True)):
        if axis in overlaps:
            kept = slice_axis(result, axis + 1, overlaps[axis], None)
            joined = (*kept.shape[:axis], *kept.shape[axis + 1 :])
            result, first = kept.reshape(resized(joined, axis, -1)), 0
        result = slice_axis(result, axis, first, first + count)
    return vk.ascontiguousarray(result)


def fftconvolve(
    in1: TensorLike, in2: TensorLike, mode: str = "full", axes: ShapeLike | None = None
) -> VkTensor:
    """`convolve` by Fourier transforms, along `axes` only. The other axes are broadcast.

    Integers give float64. The error is relative to the largest results, and a NaN or an infinity
    spoils them all. An empty operand gives an empty vector.

    >>> vk.scipy.signal.fftconvolve([1.0, 2.0, 3.0], [1.0, 1.0]).round(3).tolist()
    [1.0, 3.0, 5.0, 3.0]
    """
    return convolve_by_fft("fftconvolve", in1, in2, mode, axes, in_blocks=False)


def oaconvolve(
    in1: TensorLike, in2: TensorLike, mode: str = "full", axes: ShapeLike | None = None
) -> VkTensor:
    """`fftconvolve` in blocks, which is faster where one operand is much longer than the other."""
    return convolve_by_fft("oaconvolve", in1, in2, mode, axes, in_blocks=True)
