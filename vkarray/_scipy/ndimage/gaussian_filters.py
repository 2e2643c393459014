"""Gaussian smoothing and its derivatives."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._scipy.ndimage.arguments import (
    Output,
    image_axes,
    output_dtype,
    per_axis,
    store_output,
)
from vkarray._scipy.ndimage.linear_filters import weighted_sum
from vkarray._scipy.ndimage.windows import Floats, Ints, Modes, line_window, pass_dtype
from vkarray._scipy.parameters import as_finite, as_float
from vkarray._tensor.tensor import VkTensor

__all__ = ["gaussian_filter", "gaussian_filter1d"]

# An axis with a smaller sigma is not filtered.
_MIN_SIGMA = 1e-15


def gaussian_filter(
    input: TensorLike,
    sigma: Floats,
    order: Ints = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Ints | None = None,
) -> VkTensor:
    """Convolve with a Gaussian of standard deviation `sigma`, or with its derivative of `order`.

    The weights reach `radius` elements each way, by default `truncate * sigma`. An axis whose sigma
    is 0 is skipped. The axes are filtered in turn, and an integer result is truncated after each.

    >>> vk.scipy.ndimage.gaussian_filter([0, 0, 1000, 0, 0], 1.0, mode="constant").tolist()
    [53, 241, 398, 241, 53]
    """
    op = "gaussian_filter"
    x = as_tensor(op, input)
    dtype = output_dtype(op, output, x, is_complex=x.dtype.kind == "c")
    result = smoothed(op, x, dtype, sigma, order, mode, cval, truncate, radius=radius, axes=axes)
    return store_output(op, result, output)


def gaussian_filter1d(
    input: TensorLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> VkTensor:
    """`gaussian_filter` along one axis. Here a sigma of 0 raises `ZeroDivisionError`."""
    op = "gaussian_filter1d"
    x = as_tensor(op, input)
    dtype = output_dtype(op, output, x, is_complex=x.dtype.kind == "c")
    result = _smoothed_axis(op, x, dtype, cval, truncate, axis, sigma, order, mode, radius)
    return store_output(op, result, output)


def smoothed(
    op: str,
    x: VkTensor,
    dtype: DType,
    sigma: Floats,
    order: Ints,
    mode: Modes,
    cval: complex,
    truncate: float = 4.0,
    *,
    radius: int | Sequence[int | None] | None = None,
    axes: Ints | None = None,
) -> VkTensor:
    """`gaussian_filter` as a new tensor of `dtype`."""
    filtered, result, between = image_axes(op, axes, x.ndim), x, pass_dtype(dtype)
    arguments = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    by_axis = [per_axis(op, name, value, len(filtered)) for name, value in arguments.items()]
    for axis, deviation, *rest in zip(filtered, *by_axis, strict=True):
        if as_float(op, "sigma", deviation) > _MIN_SIGMA:
            result = _smoothed_axis(op, result, between, cval, truncate, axis, deviation, *rest)
    return result.astype(dtype, copy=result is x)


def _smoothed_axis(
    op: str,
    x: VkTensor,
    dtype: DType,
    cval: complex,
    truncate: float,
    axis: int,
    sigma: Any,
    order: int,
    mode: str,
    radius: int | None,
) -> VkTensor:
    sigma, order = as_finite(op, "sigma", sigma), shapes.as_int(op, "order", order)
    if radius is None:
        radius = int(as_finite(op, "truncate", truncate) * sigma + 0.5)
    elif isinstance(radius, VkTensor):
        radius = radius.tolist()
    if not isinstance(radius, Integral) or radius < 0:
        raise ValueError(f"{op}: Radius must be a nonnegative integer, not {radius!r}")
    if order < 0:
        raise ValueError(f"{op}: order must be non-negative, not {order}")
    if not sigma:
        raise ZeroDivisionError(f"{op}: sigma must not be 0")
    weights = _weights(sigma, order, int(radius))
    window = line_window(op, x.ndim, axis, weights.size, 0, mode)
    return weighted_sum(op, x, weights, window, cval, dtype)


@functools.lru_cache(64)
def _weights(sigma: float, order: int, radius: int) -> NDArray[np.float64]:
    """The weights to correlate with. They round as SciPy's do, which decides integer results."""
    positions, variance = np.arange(-radius, radius + 1.0), sigma * sigma
    bell = np.exp(-0.5 / variance * positions**2)
    bell /= bell.sum()
    # The derivative of q(x) times the bell is q'(x) - x q(x) / variance, times the bell.
    powers = np.arange(order + 1)
    coefficients = (powers == 0).astype(float)
    for _ in range(order):
        derivative = np.append((powers * coefficients)[1:], 0)
        coefficients = derivative + np.append(0, coefficients[:-1]) * (-1 / variance)
    weights: NDArray[np.float64] = (positions[:, None] ** powers).dot(coefficients) * bell
    return weights[::-1]
