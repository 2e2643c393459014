"""Minimum and maximum filters."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._kernels.filters.geometry import Window
from vkarray._kernels.filters.window import window_filter
from vkarray._scipy.ndimage import windows
from vkarray._scipy.ndimage.arguments import Output, image_axes, output_dtype, store_output
from vkarray._scipy.ndimage.windows import Ints, Modes, Weights
from vkarray._tensor.tensor import VkTensor

__all__ = ["maximum_filter", "maximum_filter1d", "minimum_filter", "minimum_filter1d"]


def minimum_filter(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The minimum of a box of `size`, or of the true places of `footprint`, around each element.

    It is NaN if the window holds one. Only a box may have a mode for each axis.

    >>> vk.scipy.ndimage.minimum_filter([4, 2, 7, 9, 8], 3).tolist()
    [2, 2, 2, 7, 8]
    """
    return _filter("minimum_filter", input, size, footprint, output, mode, cval, origin, axes)


def maximum_filter(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """Like `minimum_filter`, but the maximum.

    >>> vk.scipy.ndimage.maximum_filter([4, 2, 7, 9, 8], footprint=[1, 0, 1]).tolist()
    [4, 7, 9, 8, 9]
    """
    return _filter("maximum_filter", input, size, footprint, output, mode, cval, origin, axes)


def minimum_filter1d(
    input: TensorLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> VkTensor:
    """The minimum of `size` neighbours along one axis, or NaN if one of them is."""
    return _filter1d("minimum_filter1d", input, size, axis, output, mode, cval, origin)


def maximum_filter1d(
    input: TensorLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> VkTensor:
    """The maximum of `size` neighbours along one axis, or NaN if one of them is."""
    return _filter1d("maximum_filter1d", input, size, axis, output, mode, cval, origin)


def _filter(
    op: str,
    input: Any,
    size: Ints | None,
    footprint: Any,
    output: Output,
    mode: Modes,
    cval: float,
    origin: Ints,
    axes: Ints | None,
) -> VkTensor:
    x = windows.as_real_image(op, input)
    if size is None and footprint is None:
        raise RuntimeError(f"{op}: no footprint provided, and no size")
    mask = None if footprint is None else windows.as_footprint(op, footprint, size)
    neighborhood = Neighborhood(
        op, image_axes(op, axes, x.ndim), size, mask, None, mode, cval, origin
    )
    result = neighborhood.extremum(op.removesuffix("_filter"), x, output_dtype(op, output, x))
    return store_output(op, result, output)


def _filter1d(
    op: str, input: Any, size: int, axis: int, output: Output, mode: str, cval: float, origin: int
) -> VkTensor:
    x = windows.as_real_image(op, input)
    window, dtype = (
        windows.line_window(op, x.ndim, axis, size, origin, mode),
        output_dtype(op, output, x),
    )
    result = _line_extremum(op, op.removesuffix("_filter1d"), x, window, cval, dtype)
    return store_output(op, result, output)


class Neighborhood(NamedTuple):
    """The arguments that say which elements around each element a function `op` looks at."""

    op: str
    axes: tuple[int, ...]
    size: Any  # used if there is no footprint
    footprint: NDArray[np.bool_] | None
    structure: Weights | None  # heights to add to a maximum's elements, or take from a minimum's
    mode: Modes
    cval: float
    origin: Ints

    def extremum(self, operation: str, x: VkTensor, dtype: DType) -> VkTensor:
        """The "minimum" or "maximum" around each element of `x`, as a new tensor of `dtype`."""
        op, axes, size, footprint, structure, mode, cval, origin = self
        if footprint is not None:
            if not footprint.any():
                raise ValueError(f"{op}: All-zero footprint is not supported ({footprint.shape})")
            if structure is not None or not footprint.all():
                return self._masked_extremum(operation, x, footprint, dtype)
            size = footprint.shape
        passes = windows.line_windows(op, x.ndim, axes, size, origin, mode)
        for window in passes:
            x = _line_extremum(op, operation, x, window, cval, dtype)
        return x if passes else x.astype(dtype)

    def _masked_extremum(
        self, operation: str, x: VkTensor, footprint: NDArray[np.bool_], dtype: DType
    ) -> VkTensor:
        op, work, heights = self.op, _comparison_dtype(x), None
        spread = windows.spread_window(
            op, "footprint", footprint.shape, x.ndim, self.axes, self.origin
        )
        window = windows.box_window(op, *spread, self.mode)
        # Unlike a box filter, this casts cval to the input's dtype.
        cval = windows.scalar(windows.as_cval(op, self.cval, x, window), work)
        if self.structure is not None:
            work = _sum_dtype(x, self.structure, dtype)
            heights = windows.on_device(op, self.structure, x, work)
        result: VkTensor = window_filter(
            x,
            work.type(cval),
            heights,
            windows.on_device(op, footprint, x, dtypes.BOOL),
            operation=operation,
            window=window,
            dtype=dtype,
            first_tap=int(footprint.argmax()),
        )
        return result


def _line_extremum(
    op: str, operation: str, x: VkTensor, window: Window, cval: float, dtype: DType
) -> VkTensor:
    cval = windows.as_cval(op, cval, x, window)
    work = _comparison_dtype(x)
    if work.kind in "iu":  # a constant that can never win, such as infinity, needs no floats
        limits = np.iinfo(work)
        cval = min(cval, limits.max) if operation == "minimum" else max(cval, limits.min)
    constant = windows.scalar(cval, work)
    if constant.item() != cval:
        constant = windows.scalar(cval, windows.float_dtype(x, dtype))
    result: VkTensor = window_filter(
        x, constant, None, None, operation=operation, window=window, dtype=dtype
    )
    return result


def _comparison_dtype(x: VkTensor) -> DType:
    return dtypes.UINT8 if x.dtype == dtypes.BOOL else dtypes.accumulator(x.dtype)


def _sum_dtype(x: VkTensor, structure: Weights, result: DType) -> DType:
    """The dtype in which heights are added to `x`."""
    if x.dtype.kind != "f" and x.itemsize <= 2 and windows.are_whole(structure):
        return dtypes.INT32
    work = windows.float_dtype(x, result)
    # Without float64, wide integers would be rounded.
    return x.dtype if x.dtype.kind != "f" and x.itemsize > 2 and work == dtypes.FLOAT32 else work
