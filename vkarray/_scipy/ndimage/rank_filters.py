"""Median, rank and percentile filters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike
from vkarray._compiler.expression import index_dtype
from vkarray._core import shapes
from vkarray._kernels.filters import rank as kernels
from vkarray._scipy.ndimage import windows
from vkarray._scipy.ndimage.arguments import (
    Output,
    image_axes,
    output_dtype,
    per_axis,
    store_output,
)
from vkarray._scipy.ndimage.extremum_filters import Neighborhood
from vkarray._scipy.ndimage.windows import Ints
from vkarray._scipy.parameters import as_float
from vkarray._tensor.tensor import VkTensor

__all__ = ["median_filter", "percentile_filter", "rank_filter"]


def median_filter(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The median of a box of `size`, or of the true places of `footprint`, around each element.

    Of an even number of elements it is the upper middle one. NaN counts as the largest value.

    >>> vk.scipy.ndimage.median_filter([1, 2, 99, 4, 5], 3).tolist()
    [1, 2, 4, 5, 5]
    """
    op = "median_filter"
    return _filter(op, input, lambda n: n // 2, size, footprint, output, mode, cval, origin, axes)


def rank_filter(
    input: TensorLike,
    rank: int,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """Like `median_filter`, but takes the element at index `rank` of each sorted window.

    A negative rank counts from the end. The first and last are `minimum_filter` and
    `maximum_filter`, which give NaN for any window that holds one.
    """
    op = "rank_filter"
    index = shapes.as_int(op, "rank", rank)
    return _filter(op, input, lambda _: index, size, footprint, output, mode, cval, origin, axes)


def percentile_filter(
    input: TensorLike,
    percentile: float,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """`rank_filter` at `percentile` percent of the window, rounded down and not interpolated.

    A negative percentile counts down from 100.
    """
    op = "percentile_filter"
    if not -100 <= (percent := as_float(op, "percentile", percentile)) <= 100:
        raise RuntimeError(f"{op}: invalid percentile: {percentile} is not from -100 to 100")

    def rank_of(taps: int) -> int:
        return min(int(taps * (percent + 100 if percent < 0 else percent) / 100), taps - 1)

    return _filter(op, input, rank_of, size, footprint, output, mode, cval, origin, axes)


def _filter(
    op: str,
    input: Any,
    rank_of: Callable[[int], int],
    size: Ints | None,
    footprint: Any,
    output: Output,
    mode: Any,
    cval: float,
    origin: Ints,
    axes: Ints | None,
) -> VkTensor:
    """`rank_of` gives the rank to select, from the number of taps."""
    x = windows.as_real_image(op, input)
    filtered, dtype = image_axes(op, axes, x.ndim), output_dtype(op, output, x)
    if footprint is None and size is None:
        raise RuntimeError(f"{op}: no footprint or filter size provided")
    mask = None if footprint is None else windows.as_footprint(op, footprint, size)
    if mask is None:
        shape = shapes.as_shape(op, tuple(per_axis(op, "size", size, len(filtered))))
        taps = math.prod(shape)
    else:
        shape, taps = mask.shape, int(np.count_nonzero(mask))
    shape, origins = windows.spread_window(op, "footprint", shape, x.ndim, filtered, origin)
    mask = None if mask is None else mask.reshape(shape)
    if not -taps <= (rank := rank_of(taps)) < taps:
        raise RuntimeError(f"{op}: rank not within filter footprint size: {rank} of {taps}")

    if (rank := rank % taps) in (0, taps - 1):
        windows.box_window(op, shape, origins, "constant")  # checks the origins of every axis
        if not isinstance(mode, str):
            modes = dict(zip(filtered, per_axis(op, "mode", mode, len(filtered)), strict=True))
            mode = [modes.get(axis, "constant") for axis in range(x.ndim)]
        around = Neighborhood(op, tuple(range(x.ndim)), shape, mask, None, mode, cval, origins)
        return store_output(op, around.extremum("maximum" if rank else "minimum", x, dtype), output)

    window = windows.box_window(op, shape, origins, mode)
    constant = windows.scalar(windows.as_cval(op, cval, x, window), x.dtype)
    offsets = None if mask is None else _offsets(op, x, mask)
    result = kernels.rank_filter(x, constant, offsets, window=window, rank=rank)
    return store_output(op, result if dtype == x.dtype else result.astype(dtype), output)


def _offsets(op: str, x: VkTensor, mask: NDArray[np.bool_]) -> VkTensor:
    """The distance of each tap from its window's corner, in the extended image."""
    extended = tuple(size + taps - 1 for size, taps in zip(x.shape, mask.shape, strict=True))
    offsets = np.dot(shapes.contiguous_strides(extended), mask.nonzero())
    return windows.on_device(op, offsets, x, index_dtype(offsets[-1]))
