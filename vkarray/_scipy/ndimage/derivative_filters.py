"""Edge detectors, Laplacians and gradient magnitudes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.array_creation.basic import zeros
from vkarray._api.operands import cast_to, to_accumulator
from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._scipy.ndimage.arguments import (
    Output,
    image_axes,
    output_dtype,
    per_axis,
    store_output,
)
from vkarray._scipy.ndimage.gaussian_filters import smoothed
from vkarray._scipy.ndimage.linear_filters import weighted_sum
from vkarray._scipy.ndimage.windows import Floats, Ints, Modes, line_window, pass_dtype
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_gradient_magnitude",
    "generic_laplace",
    "laplace",
    "prewitt",
    "sobel",
]

# From an image, an axis, the result's dtype and a mode to the derivative along that axis.
_Derivative: TypeAlias = Callable[[VkTensor, int, DType, str], VkTensor]


def sobel(
    input: TensorLike,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> VkTensor:
    """The central difference along `axis`, smoothed by [1, 2, 1] along every other axis.

    Negative results wrap around in an unsigned dtype, so give such images a signed `output`.

    >>> vk.scipy.ndimage.sobel([[0, 0, 1, 1], [0, 0, 1, 1]]).tolist()
    [[0, 4, 4, 0], [0, 4, 4, 0]]
    """
    return _edges("sobel", input, axis, output, mode, cval, (1, 2, 1))


def prewitt(
    input: TensorLike,
    axis: int = -1,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
) -> VkTensor:
    """Like `sobel`, but smoothed by [1, 1, 1]."""
    return _edges("prewitt", input, axis, output, mode, cval, (1, 1, 1))


def laplace(
    input: TensorLike,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The sum of the second differences, [1, -2, 1], along `axes`. With no axes it is a copy.

    >>> vk.scipy.ndimage.laplace([[0, 0, 0], [0, 1, 0], [0, 0, 0]]).tolist()
    [[0, 1, 0], [1, -4, 1], [0, 1, 0]]
    """
    derivative = functools.partial(_three_taps, "laplace", (1, -2, 1), cval)
    return _combine_axes("laplace", input, derivative, output, mode, axes, is_norm=False)


def gaussian_laplace(
    input: TensorLike,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
    **kwargs: Any,
) -> VkTensor:
    """The sum of the Gaussian second derivatives along `axes`. Only those axes are smoothed.

    `kwargs` may have the `truncate` and `radius` of `gaussian_filter`.
    """
    op = "gaussian_laplace"
    x = as_tensor(op, input)
    filtered = image_axes(op, axes, x.ndim)
    sigmas = per_axis(op, "sigma", sigma, len(filtered))
    if len(filtered) < x.ndim:
        sigmas = [sigmas[filtered.index(a)] if a in filtered else 0 for a in range(x.ndim)]
    derivative = _gaussian_derivative(op, sigmas, 2, cval, kwargs)
    return _combine_axes(op, x, derivative, output, mode, axes, is_norm=False)


def gaussian_gradient_magnitude(
    input: TensorLike,
    sigma: Floats,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
    **kwargs: Any,
) -> VkTensor:
    """The norm of the Gaussian first derivatives along `axes`.

    Every axis is smoothed, even one that is not in `axes`. `kwargs` may have the `truncate` and
    `radius` of `gaussian_filter`.
    """
    op = "gaussian_gradient_magnitude"
    derivative = _gaussian_derivative(op, sigma, 1, cval, kwargs)
    return _combine_axes(op, input, derivative, output, mode, axes, is_norm=True)


def generic_laplace(
    input: TensorLike,
    derivative2: Callable[..., Any],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Iterable[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The sum over `axes` of `derivative2(input, axis, output, mode, cval, *extra_arguments)`.

    The function also gets `extra_keywords`. It returns its result, or writes it to the tensor
    `output` and returns `None`.
    """
    op = "generic_laplace"
    derivative = _user_derivative(op, derivative2, cval, extra_arguments, extra_keywords)
    return _combine_axes(op, input, derivative, output, mode, axes, is_norm=False)


def generic_gradient_magnitude(
    input: TensorLike,
    derivative: Callable[..., Any],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Iterable[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The norm over `axes` of `derivative`, which is called as in `generic_laplace`.

    The squares are summed in the result's dtype, so narrow integers wrap around.

    >>> ndimage = vk.scipy.ndimage
    >>> ndimage.generic_gradient_magnitude([[0, 3], [4, 7]], ndimage.sobel).tolist()
    [[20, 20], [20, 20]]
    """
    op = "generic_gradient_magnitude"
    wrapped = _user_derivative(op, derivative, cval, extra_arguments, extra_keywords)
    return _combine_axes(op, input, wrapped, output, mode, axes, is_norm=True)


def _three_taps(
    op: str,
    weights: tuple[int, ...],
    cval: complex,
    x: VkTensor,
    axis: int,
    dtype: DType,
    mode: str,
) -> VkTensor:
    window = line_window(op, x.ndim, axis, 3, 0, mode)
    return weighted_sum(op, x, np.array(weights), window, cval, dtype)


def _edges(
    op: str,
    input: Any,
    axis: int,
    output: Output,
    mode: Modes,
    cval: complex,
    smoothing: tuple[int, ...],
) -> VkTensor:
    x = as_tensor(op, input)
    axis, modes = shapes.as_axis(op, axis, x.ndim), per_axis(op, "mode", mode, x.ndim)
    dtype = output_dtype(op, output, x, is_complex=x.dtype.kind == "c")
    x = _three_taps(op, (-1, 0, 1), cval, x, axis, pass_dtype(dtype), modes[axis])
    for other in range(x.ndim):
        if other != axis:
            x = _three_taps(op, smoothing, cval, x, other, pass_dtype(dtype), modes[other])
    return store_output(op, cast_to(x, dtype), output)


def _gaussian_derivative(
    op: str, sigma: Floats, order: int, cval: complex, options: Mapping[str, Any]
) -> _Derivative:
    if unknown := options.keys() - {"truncate", "radius"}:
        raise TypeError(f"{op}: unexpected keyword argument {min(unknown)!r}")

    def derivative(x: VkTensor, axis: int, dtype: DType, mode: str) -> VkTensor:
        orders = [order if each == axis else 0 for each in range(x.ndim)]
        return smoothed(op, x, dtype, sigma, orders, mode, cval, **options)

    return derivative


def _user_derivative(
    op: str,
    function: Callable[..., Any],
    cval: complex,
    arguments: Iterable[Any],
    keywords: Mapping[str, Any] | None,
) -> _Derivative:
    def derivative(x: VkTensor, axis: int, dtype: DType, mode: str) -> VkTensor:
        target = zeros(x.shape, dtype, device=x.device)
        result = function(x, axis, target, mode, cval, *arguments, **(keywords or {}))
        if result is not None and result is not target:
            target[...] = as_tensor(op, result, x.device)
        return target

    return derivative


def _combine_axes(
    op: str,
    input: Any,
    derivative: _Derivative,
    output: Output,
    mode: Modes,
    axes: Ints | None,
    *,
    is_norm: bool,
) -> VkTensor:
    """The sum of the derivatives along `axes`, or the square root of the sum of their squares."""
    x = as_tensor(op, input)
    dtype = output_dtype(op, output, x, is_complex=x.dtype.kind == "c")
    if not (filtered := image_axes(op, axes, x.ndim)):
        return store_output(op, x.astype(dtype), output)
    modes = per_axis(op, "mode", mode, len(filtered))
    terms = (derivative(x, axis, dtype, name) for axis, name in zip(filtered, modes, strict=True))
    if is_norm:
        terms = (term * term for term in map(to_accumulator, terms))
    total = functools.reduce(ops.add, terms)
    return store_output(op, cast_to(ops.sqrt(total), dtype) if is_norm else total, output)
