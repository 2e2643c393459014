"""Correlation, convolution and the uniform filter."""

from __future__ import annotations

from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor, first_device
from vkarray._api.operands import as_viewable_buffer, make_complex
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._kernels.filters.geometry import Window
from vkarray._kernels.filters.window import window_filter
from vkarray._scipy.ndimage import windows
from vkarray._scipy.ndimage.arguments import Output, image_axes, output_dtype, store_output
from vkarray._scipy.ndimage.windows import Ints, Modes, Weights
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "uniform_filter",
    "uniform_filter1d",
]


def correlate(
    input: TensorLike,
    weights: TensorLike,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The sum of `weights` times the window around each element.

    `weights` has an axis for each of `axes`, and is conjugated if it is complex. A weight of zero
    ignores its element, even a NaN. The result has the input's dtype unless `output` gives another;
    an integer result is truncated, and wraps around.

    >>> image = vk.asarray([[1, 2, 3], [4, 5, 6]])
    >>> vk.scipy.ndimage.correlate(image, [[1, 0], [0, 10]], mode="constant").tolist()
    [[10, 20, 30], [40, 51, 62]]
    """
    return _filter("correlate", input, weights, output, mode, cval, origin, axes)


def convolve(
    input: TensorLike,
    weights: TensorLike,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """Like `correlate`, but with `weights` reversed along each axis, and not conjugated.

    >>> vk.scipy.ndimage.convolve([[0, 0, 0], [0, 1, 0]], [[1, 2, 3]]).tolist()
    [[0, 0, 0], [1, 2, 3]]
    """
    return _filter("convolve", input, weights, output, mode, cval, origin, axes)


def correlate1d(
    input: TensorLike,
    weights: TensorLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> VkTensor:
    """`correlate` along one axis, with a vector of weights. Here zero times NaN is NaN.

    >>> vk.scipy.ndimage.correlate1d([1, 4, 9, 16], [-1, 1]).tolist()
    [0, 3, 5, 7]
    """
    return _filter1d("correlate1d", input, weights, axis, output, mode, cval, origin)


def convolve1d(
    input: TensorLike,
    weights: TensorLike,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> VkTensor:
    """Like `correlate1d`, but with `weights` reversed, and not conjugated."""
    return _filter1d("convolve1d", input, weights, axis, output, mode, cval, origin)


def uniform_filter(
    input: TensorLike,
    size: Ints = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The mean of a box around each element.

    The axes are filtered in turn, and an integer result is truncated after each. A NaN affects only
    the windows that hold it.

    >>> vk.scipy.ndimage.uniform_filter([0.0, 3.0, 6.0, 0.0], 3, mode="wrap").tolist()
    [1.0, 3.0, 3.0, 2.0]
    """
    op = "uniform_filter"
    x = as_tensor(op, input)
    passes = windows.line_windows(op, x.ndim, image_axes(op, axes, x.ndim), size, origin, mode)
    return _means(op, x, passes, output, cval)


def uniform_filter1d(
    input: TensorLike,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> VkTensor:
    """The mean of `size` neighbours along one axis. An integer result is truncated."""
    op = "uniform_filter1d"
    x = as_tensor(op, input)
    return _means(op, x, [windows.line_window(op, x.ndim, axis, size, origin, mode)], output, cval)


def _means(op: str, x: VkTensor, passes: list[Window], output: Output, cval: Any) -> VkTensor:
    dtype = output_dtype(op, output, x, is_complex=x.dtype.kind == "c")
    between = windows.pass_dtype(dtype)
    for window in passes:
        constant, work = windows.as_cval(op, cval, x, window), windows.float_dtype(x, dtype)
        # Such a sum of 16-bit integers fits in 32 bits.
        is_small = x.itemsize <= 2 and abs(constant) < 1 << 16 and max(window.shape) <= 1 << 15
        if is_small and _is_integer_filter(x, dtype, constant):
            work = dtypes.INT32
        constant = windows.scalar(constant, work)
        x = window_filter(x, constant, None, None, operation="mean", window=window, dtype=between)
    return store_output(op, x.astype(dtype, copy=not passes), output)


def _filter(
    op: str,
    input: Any,
    weights: Any,
    output: Output,
    mode: str,
    cval: Any,
    origin: Ints,
    axes: Ints | None,
) -> VkTensor:
    x, taps, dtype = _operands(op, input, weights, output, cval)
    filtered = image_axes(op, axes, x.ndim)
    shape, origins = windows.spread_window(op, "weights", taps.shape, x.ndim, filtered, origin)
    if op == "convolve":
        origins = list(map(windows.flipped_origin, origins, shape))
    window = windows.box_window(op, shape, origins, mode)
    return store_output(op, weighted_sum(op, x, taps, window, cval, dtype, "correlate"), output)


def _filter1d(
    op: str, input: Any, weights: Any, axis: int, output: Output, mode: str, cval: Any, origin: int
) -> VkTensor:
    x, taps, dtype = _operands(op, input, weights, output, cval)
    if taps.ndim != 1 or not taps.size:
        raise RuntimeError(f"{op}: weights must be a vector that is not empty, not {taps.shape}")
    if op == "convolve1d":
        origin = windows.flipped_origin(origin, taps.size)
    window = windows.line_window(op, x.ndim, axis, taps.size, origin, mode)
    return store_output(op, weighted_sum(op, x, taps, window, cval, dtype), output)


def _operands(
    op: str, input: Any, weights: Any, output: Output, cval: Any
) -> tuple[VkTensor, Weights, DType]:
    """The image, the weights in the order and form that multiply it, and the result's dtype."""
    x = as_tensor(op, input, first_device(weights))
    taps = windows.as_weights(op, "weights", weights)
    if taps.dtype.kind == "c" and x.dtype.kind != "c" and np.iscomplexobj(cval):
        raise ValueError(f"{op}: cval is complex ({cval}), but the input is real ({x.dtype})")
    if op.startswith("convolve"):
        taps = windows.reversed_taps(taps)
    elif taps.dtype.kind == "c":
        taps = taps.conj()
    return x, taps, output_dtype(op, output, x, is_complex="c" in (x.dtype.kind, taps.dtype.kind))


def weighted_sum(
    op: str,
    x: VkTensor,
    weights: Weights,
    window: Window,
    cval: Any,
    dtype: DType,
    operation: str = "correlate1d",
) -> VkTensor:
    """The sum of `weights` times each window of `x`, as `dtype`. No weight is conjugated."""
    if weights.dtype.kind == "c":
        part = dtype if x.dtype.kind == "c" else dtypes.real_part(dtype)
        weights = as_viewable_buffer(weights) if isinstance(weights, VkTensor) else weights
        a = weighted_sum(op, x, weights.real, window, cval, part, operation)
        b = weighted_sum(op, x, weights.imag, window, cval, part, operation)
        return (
            make_complex(a.real - b.imag, a.imag + b.real) if part == dtype else make_complex(a, b)
        )
    cval, work = windows.as_cval(op, cval, x, window), windows.float_dtype(x, dtype)
    if _is_integer_filter(x, dtype, cval) and windows.are_whole(weights):
        work = dtypes.INT32
    weights = windows.on_device(op, weights, x, dtypes.real_part(work))
    result: VkTensor = window_filter(
        x,
        windows.scalar(cval, work),
        weights,
        None,
        operation=operation,
        window=window,
        dtype=dtype,
    )
    return result


def _is_integer_filter(x: VkTensor, dtype: DType, cval: Any) -> bool:
    """Whether the elements and results are integers of at most 32 bits, which need no float64."""
    is_narrow = all(each.kind in "biu" and each.itemsize <= 4 for each in (x.dtype, dtype))
    return is_narrow and float(cval).is_integer()
