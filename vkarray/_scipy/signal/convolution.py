"""Convolution and correlation in any number of dimensions."""

from __future__ import annotations

import math
import time
from typing import Any, SupportsIndex

import numpy as np

import vkarray as vk
from vkarray._api.arguments import TensorLike
from vkarray._api.operands import as_viewable_buffer, cast_to, common_dtype, require_choice
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.parameters import on_host
from vkarray._scipy.signal.fourier_convolution import (
    MODES,
    as_operands,
    convolve_by_fft,
    kept_part,
)
from vkarray._scipy.signal.operands import along, extend, resized
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "choose_conv_method",
    "convolve",
    "convolve2d",
    "correlate",
    "correlate2d",
    "correlation_lags",
]

# The cost of the Fourier method in direct products: a fixed part, and a factor on N log N. The
# factor for vectors is no lower than SciPy's, so a NaN spreads only where it does there.
_FFT_FIXED_COST = 1 << 27
_FFT_COST_OF_VECTORS = 40
_FFT_COST = 16
_BOUNDARIES = {
    "fill": "constant",
    "pad": "constant",
    "wrap": "wrap",
    "circular": "wrap",
    "symm": "symmetric",
    "symmetric": "symmetric",
}


def convolve_along(x: VkTensor, taps: VkTensor, axis: int, start: int, length: int) -> VkTensor:
    """`length` elements, from `start` on, of each signal's full convolution with a vector."""
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    shape = (outer, length) if inner == 1 else (outer, length, inner)
    y = ops._convolve(
        as_viewable_buffer(x).reshape(resized(shape, 1, x.shape[axis])),
        along(taps, 1, len(shape)),
        start=(0, start, 0)[: len(shape)],
        shape=shape,
    )
    return as_viewable_buffer(y).reshape(resized(x.shape, axis, length))


def _direct(a: VkTensor, b: VkTensor, start: Shape, shape: Shape) -> VkTensor:
    dtype = common_dtype(a, b)
    x, taps = (a, b) if a.size >= b.size else (b, a)
    return ops._convolve(cast_to(x, dtype), cast_to(taps, dtype), start=start, shape=shape)


def _fft_is_exact(a: VkTensor, b: VkTensor) -> bool:
    """Whether the Fourier method's results round to the exact integers. This may wait."""
    dtype = narrow_dtype(a.device, dtypes.FLOAT64)
    # The error is below a few epsilons for each stage, times the product of the norms.
    limit = 1 / (8 * float(np.finfo(dtype).eps) * math.log2(2 * a.size * b.size))
    if 256.0 ** (a.itemsize + b.itemsize) * math.sqrt(a.size * b.size) < limit:
        return True
    return bool(vk.linalg.norm(cast_to(a, dtype)) * vk.linalg.norm(cast_to(b, dtype)) < limit)


def _fft_is_faster(a: Shape, b: Shape, shape: Shape) -> bool:
    products = math.prod(shape) * min(math.prod(a), math.prod(b))
    size = max(math.prod(m + n - 1 for m, n in zip(a, b, strict=True)), 1)
    factor = _FFT_COST_OF_VECTORS if len(shape) == 1 else _FFT_COST
    return products > _FFT_FIXED_COST + factor * size * math.log(size)


def _method(a: VkTensor, b: VkTensor, shape: Shape, method: str) -> str:
    if method == "auto":
        method = "fft" if _fft_is_faster(a.shape, b.shape, shape) else "direct"
    if method == "fft" and common_dtype(a, b).kind in "biu" and not _fft_is_exact(a, b):
        return "direct"
    return method


def _convolve(op: str, a: VkTensor, b: VkTensor, mode: str, method: str) -> VkTensor:
    require_choice(op, "method", method, ("auto", "direct", "fft"))
    if not a.ndim:
        return a * b
    start, shape = kept_part(op, a.shape, b.shape, mode, range(a.ndim))
    if not a.size or not b.size:
        raise ValueError(f"{op}: cannot take an empty operand: shapes {a.shape} and {b.shape}")
    if _method(a, b, shape, method) == "direct":
        return _direct(a, b, start, shape)
    dtype = common_dtype(a, b)
    if dtype.kind in "fc":
        return cast_to(convolve_by_fft(op, a, b, mode, None, in_blocks=True), dtype)
    a, b = cast_to(a, dtypes.FLOAT64), cast_to(b, dtypes.FLOAT64)
    rounded = vk.rint(convolve_by_fft(op, a, b, mode, None, in_blocks=True))
    # Through a wide integer, so that an overflow wraps around as in the direct sums.
    return cast_to(cast_to(rounded, dtypes.INT64), dtype)


def _reversed_conjugate(x: VkTensor) -> VkTensor:
    return vk.flip(as_viewable_buffer(x.conj()) if x.dtype.kind == "c" else x)


def convolve(
    in1: TensorLike, in2: TensorLike, mode: str = "full", method: str = "auto"
) -> VkTensor:
    """The convolution of two tensors of the same rank, in their common dtype.

    "full" keeps every overlap, "same" the central part with the shape of `in1`, and "valid" only
    the complete overlaps. `method` is "direct", "fft" or "auto". By "fft", a NaN or an infinity
    spreads far, with no warning. Integers are always exact: where the transforms could round
    wrongly, they are summed directly.

    >>> vk.scipy.signal.convolve([[1, 2], [3, 4]], [[1, 1]]).tolist()
    [[1, 3, 2], [3, 7, 4]]
    """
    return _convolve("convolve", *as_operands("convolve", in1, in2, mode), mode, method)


def correlate(
    in1: TensorLike, in2: TensorLike, mode: str = "full", method: str = "auto"
) -> VkTensor:
    """`convolve` with `in2` reversed and conjugated. `correlation_lags` gives each result's lag."""
    a, b = as_operands("correlate", in1, in2, mode)
    return _convolve("correlate", a, _reversed_conjugate(b), mode, method)


def choose_conv_method(
    in1: TensorLike, in2: TensorLike, mode: str = "full", measure: bool = False
) -> str | tuple[str, dict[str, float]]:
    """The method that `convolve` takes by default, "direct" or "fft". It may differ from SciPy's.

    With `measure` it runs both, and returns the faster one and the seconds that each took.
    """
    a, b = as_operands("choose_conv_method", in1, in2, mode)
    if not measure:
        _, shape = kept_part("choose_conv_method", a.shape, b.shape, mode, range(a.ndim))
        return _method(a, b, shape, "auto")

    def seconds(method: str) -> float:
        start = time.perf_counter()
        result = _convolve("choose_conv_method", a, b, mode, method)
        vk.synchronize()
        del result  # an unused result would not have been computed
        return time.perf_counter() - start

    # The first run compiles.
    times = {method: min(seconds(method) for _ in range(3)) for method in ("fft", "direct")}
    return min(times, key=times.__getitem__), times


def correlation_lags(
    in1_len: SupportsIndex, in2_len: SupportsIndex, mode: str = "full"
) -> VkTensor:
    """The lag of each result of `correlate` for vectors of these lengths.

    >>> vk.scipy.signal.correlation_lags(3, 2).tolist()
    [-1, 0, 1, 2]
    """
    require_choice("correlation_lags", "mode", mode, MODES)
    m, n = shapes.as_ints("correlation_lags", "the lengths", (in1_len, in2_len))
    first, count = {
        "full": (1 - n, m + n - 1),
        "same": (1 - n + (m + n - 1) // 2 - m // 2, m),
        "valid": (min(m - n, 0), abs(m - n) + 1),
    }[mode]
    return vk.arange(first, first + count)


def _fill_value(op: str, fillvalue: Any, dtype: DType) -> Any:
    value = on_host(fillvalue)
    if value.size != 1 or not np.can_cast(value.dtype, complex if dtype.kind == "c" else float):
        raise ValueError(f"{op}: fillvalue must be one number that fits {dtype}, not {fillvalue!r}")
    return value.astype(dtype).item()


def _convolve2d(
    op: str, in1: Any, in2: Any, mode: str, boundary: str, fillvalue: Any, *, correlates: bool
) -> VkTensor:
    a, b = as_operands(op, in1, in2, mode)
    if a.ndim != 2 or not a.size or not b.size:
        raise ValueError(f"{op}: takes non-empty matrices, not shapes {a.shape} and {b.shape}")
    require_choice(op, "boundary", boundary, [*_BOUNDARIES])
    dtype, padding = common_dtype(a, b), _BOUNDARIES[boundary]
    fill = _fill_value(op, fillvalue, dtype) if padding == "constant" else 0
    start, shape = kept_part(op, a.shape, b.shape, mode, (0, 1))
    if correlates:
        b = _reversed_conjugate(b)
        # SciPy centres an even size the other way here than in `correlate`.
        start = tuple(n // 2 for n in b.shape) if mode == "same" else start
    if mode != "valid" and (padding != "constant" or fill != 0):
        a = cast_to(a, dtype)
        for axis, first in enumerate(start):
            after = first + shape[axis] - a.shape[axis]
            a = extend(a, axis, b.shape[axis] - 1 - first, after, padding, fill)
        start = tuple(n - 1 for n in b.shape)
    return _direct(a, b, start, shape)


def convolve2d(
    in1: TensorLike, in2: TensorLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> VkTensor:
    """The direct `convolve` of two matrices, with `in1` continued past its edges.

    `boundary` is "fill" for `fillvalue`, "wrap" for the opposite edge, or "symm" for a mirror.
    """
    return _convolve2d("convolve2d", in1, in2, mode, boundary, fillvalue, correlates=False)


def correlate2d(
    in1: TensorLike, in2: TensorLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> VkTensor:
    """`convolve2d` with `in2` reversed and conjugated."""
    return _convolve2d("correlate2d", in1, in2, mode, boundary, fillvalue, correlates=True)
