"""Filters that multiply the Fourier transform of an image."""

from __future__ import annotations

import functools
import math
from typing import Any

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.array_creation.ranges import arange
from vkarray._api.operands import cast_to, make_complex, with_shape
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.ndimage.arguments import Output, output_dtype, per_axis, store_output
from vkarray._scipy.ndimage.windows import Floats
from vkarray._scipy.parameters import as_float
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["fourier_ellipsoid", "fourier_gaussian", "fourier_shift", "fourier_uniform"]


def fourier_gaussian(
    input: TensorLike, sigma: Floats, n: int = -1, axis: int = -1, output: Output = None
) -> VkTensor:
    """Multiply a Fourier transform by that of a Gaussian with the standard deviation `sigma`.

    `input` is the result of `fftn`, or of `rfftn` if `n` is the image's length along `axis`. The
    result is float64 unless the input is float32 or complex.

    >>> spectrum = vk.fft.fft(vk.asarray([0.0, 0, 0, 8, 0, 0, 0, 0]))
    >>> blurred = vk.fft.ifft(vk.scipy.ndimage.fourier_gaussian(spectrum, 1.0)).real
    >>> blurred.round().astype(int).tolist()
    [0, 0, 2, 3, 2, 0, 0, 0]
    """
    op = "fourier_gaussian"
    x, dtype, cycles = _arguments(op, input, "sigma", sigma, n, axis, output)
    factors = [ops.exp(-2 * math.pi**2 * (each * each)) for each in cycles]
    return store_output(op, _scaled(x, factors, dtype), output)


def fourier_uniform(
    input: TensorLike, size: Floats, n: int = -1, axis: int = -1, output: Output = None
) -> VkTensor:
    """Like `fourier_gaussian`, but for the mean of a box of `size`, which may be fractional.

    As in SciPy, a size that is not positive keeps only the frequency 0 of its axis.
    """
    op = "fourier_uniform"
    x = as_tensor(op, input)
    sizes = per_axis(op, "size", size, x.ndim)
    x, dtype, cycles = _arguments(op, x, "size", [each or -1 for each in sizes], n, axis, output)
    factors = [
        _segment(math.pi * each) if length > 0 else each == 0
        for length, each in zip(sizes, cycles, strict=True)
    ]
    return store_output(op, _scaled(x, factors, dtype), output)


def fourier_ellipsoid(
    input: TensorLike, size: Floats, n: int = -1, axis: int = -1, output: Output = None
) -> VkTensor:
    """Like `fourier_gaussian`, but for the mean of an ellipsoid with the diameters `size`.

    More than three axes raise `NotImplementedError`.
    """
    op = "fourier_ellipsoid"
    x, dtype, cycles = _arguments(op, input, "size", size, n, axis, output)
    if x.ndim > 3:
        raise NotImplementedError(f"{op}: the input may have up to 3 axes, not shape {x.shape}")
    squares = [cast_to(math.pi * each, dtypes.real_part(dtype)) ** 2 for each in cycles]
    transform = (_segment, _disc, _ball)[x.ndim - 1]
    factor = transform(ops.sqrt(functools.reduce(ops.add, squares)))
    return store_output(op, _scaled(x, [factor], dtype), output)


def fourier_shift(
    input: TensorLike, shift: Floats, n: int = -1, axis: int = -1, output: Output = None
) -> VkTensor:
    """Multiply a Fourier transform by the phases that move its image by `shift`, periodically.

    `n` and `axis` are as for `fourier_gaussian`. The result is complex128 if the input is real.

    >>> moved = vk.scipy.ndimage.fourier_shift(vk.fft.rfft(vk.arange(4.0)), 1, n=4)
    >>> vk.fft.irfft(moved).round().astype(int).tolist()
    [3, 0, 1, 2]
    """
    op = "fourier_shift"
    x, dtype, cycles = _arguments(op, input, "shift", shift, n, axis, output)
    # Whole turns are removed first, since multiplying them by 2 pi would round the phase.
    angles = [-2 * math.pi * (each - ops.round(each)) for each in cycles]
    factors = [make_complex(ops.cos(angle), ops.sin(angle)) for angle in angles]
    return store_output(op, _scaled(x, factors, dtype), output)


def _arguments(
    op: str, input: Any, name: str, lengths: Floats, n: int, axis: int, output: Output
) -> tuple[VkTensor, DType, list[VkTensor]]:
    """The spectrum, the result's dtype, and for each axis its frequencies times its length."""
    x = as_tensor(op, input)
    axis, n = shapes.as_axis(op, axis, x.ndim), shapes.as_int(op, "n", n)
    is_complex = x.dtype.kind == "c" or op == "fourier_shift"
    if output is not None:
        dtype = output_dtype(op, output, x)
    elif x.dtype.kind == "c" or (x.dtype == dtypes.FLOAT32 and not is_complex):
        dtype = x.dtype
    else:
        dtype = narrow_dtype(x.device, dtypes.COMPLEX128 if is_complex else dtypes.FLOAT64)
    if dtype.kind not in ("c" if is_complex else "fc") or dtype == dtypes.FLOAT16:
        raise RuntimeError(f"{op}: output type not supported: {dtype}, for an input of {x.dtype}")
    if n == 0:
        raise ValueError(f"{op}: n must be the image's length, or negative, not 0")

    cycles, wide = [], narrow_dtype(x.device, dtypes.FLOAT64)
    for each, (size, length) in enumerate(
        zip(x.shape, per_axis(op, name, lengths, x.ndim), strict=True)
    ):
        k, period = arange(size, device=x.device), size or 1
        if each == axis and n > 0:
            period = n
        else:
            k = ops.where(k < (size + 1) // 2, k, k - size)
        scaled = cast_to(k, wide) * (as_float(op, name, length) / period)
        cycles.append(with_shape(scaled, shapes.ones_except_axis(x.shape, each)))
    return x, dtype, cycles


def _scaled(x: VkTensor, factors: list[VkTensor], dtype: DType) -> VkTensor:
    """`x` times all of `factors`, in the precision of `dtype`."""
    real = dtypes.real_part(dtype)
    factors = [cast_to(each, dtype if each.dtype.kind == "c" else real) for each in factors]
    return cast_to(x, dtype) * functools.reduce(ops.multiply, factors)


# The Fourier transforms of a segment, a disc and a ball with a radius and a mass of 1.


def _segment(r: VkTensor) -> VkTensor:
    return ops.where(r == 0, 1, ops.sin(r) / r)


def _disc(r: VkTensor) -> VkTensor:
    return ops.where(r == 0, 1, 2 * ops.j1(r) / r)


def _ball(r: VkTensor) -> VkTensor:
    # Near 0 the closed form cancels, and the power series takes over.
    square = r * r
    series: Any = 1
    for k in range(6, 0, -1):
        series = 1 - square * series * (1 / (2 * k * (2 * k + 3)))
    return ops.where(r < 0.5, series, 3 * (ops.sin(r) - r * ops.cos(r)) / (square * r))
