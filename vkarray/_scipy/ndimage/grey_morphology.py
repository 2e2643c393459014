"""Grey-scale morphology: erosion, dilation, and what is built from them."""

from __future__ import annotations

from typing import Any

import numpy as np

from vkarray._api.arguments import TensorLike
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._scipy.ndimage import windows
from vkarray._scipy.ndimage.arguments import (
    Output,
    image_axes,
    output_dtype,
    per_axis,
    store_output,
)
from vkarray._scipy.ndimage.extremum_filters import Neighborhood
from vkarray._scipy.ndimage.windows import Ints, Modes
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "black_tophat",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "morphological_gradient",
    "morphological_laplace",
    "white_tophat",
]


def grey_erosion(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The minimum around each element, after the heights in `structure` are subtracted.

    The window is a box of `size`, the true places of `footprint`, or all of `structure`. Heights
    are subtracted in the input's dtype, so integers may wrap around. NaN propagates.

    >>> vk.scipy.ndimage.grey_erosion([5, 5, 3, 9, 9], structure=[0, 1, 0]).tolist()
    [4, 3, 2, 3, 8]
    """
    x, element, dtype = _arguments(
        "grey_erosion", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    return store_output(element.op, _erode(x, element, dtype), output)


def grey_dilation(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The maximum around each element, after the heights in `structure` are added.

    The window is as for `grey_erosion`, but reversed along each axis.

    >>> vk.scipy.ndimage.grey_dilation([0, 0, 7, 0, 0], footprint=[1, 1, 0]).tolist()
    [0, 7, 7, 0, 0]
    """
    x, element, dtype = _arguments(
        "grey_dilation", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    return store_output(element.op, _dilate(x, element, dtype), output)


def grey_opening(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """`grey_erosion` and then `grey_dilation`: removes peaks that the window does not fit in."""
    x, element, dtype = _arguments(
        "grey_opening", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    return store_output(element.op, _open(x, element, dtype), output)


def grey_closing(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """`grey_dilation` and then `grey_erosion`: fills pits that the window does not fit in."""
    x, element, dtype = _arguments(
        "grey_closing", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    return store_output(element.op, _close(x, element, dtype), output)


def morphological_gradient(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """`grey_dilation` minus `grey_erosion`. Booleans cannot be subtracted, and raise."""
    x, element, dtype = _arguments(
        "morphological_gradient",
        input,
        size,
        footprint,
        structure,
        output,
        mode,
        cval,
        origin,
        axes,
    )
    result = _subtract(element.op, _dilate(x, element, x.dtype), _erode(x, element, dtype), dtype)
    return store_output(element.op, result, output)


def morphological_laplace(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """`grey_dilation` plus `grey_erosion`, minus twice the input. Booleans raise."""
    x, element, dtype = _arguments(
        "morphological_laplace", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    total = _dilate(x, element, x.dtype) + _erode(x, element, dtype)
    result = _subtract(element.op, _subtract(element.op, total, x, dtype), x, dtype)
    return store_output(element.op, result, output)


def white_tophat(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The input minus its `grey_opening`: the narrow peaks. For booleans it is their XOR.

    >>> vk.scipy.ndimage.white_tophat([1, 1, 6, 1, 4, 4, 4], 3).tolist()
    [0, 0, 5, 0, 0, 0, 0]
    """
    x, element, dtype = _arguments(
        "white_tophat", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    opened = _open(x, element, dtype)
    result = (
        x ^ opened if x.dtype == dtype == dtypes.BOOL else _subtract(element.op, x, opened, dtype)
    )
    return store_output(element.op, result, output)


def black_tophat(
    input: TensorLike,
    size: Ints | None = None,
    footprint: TensorLike | None = None,
    structure: TensorLike | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
) -> VkTensor:
    """The input's `grey_closing` minus the input: the narrow pits. For booleans it is their XOR."""
    x, element, dtype = _arguments(
        "black_tophat", input, size, footprint, structure, output, mode, cval, origin, axes
    )
    closed = _close(x, element, dtype)
    result = (
        closed ^ x if x.dtype == dtype == dtypes.BOOL else _subtract(element.op, closed, x, dtype)
    )
    return store_output(element.op, result, output)


def _arguments(
    op: str,
    input: Any,
    size: Any,
    footprint: Any,
    structure: Any,
    output: Output,
    mode: Modes,
    cval: float,
    origin: Ints,
    axes: Ints | None,
) -> tuple[VkTensor, Neighborhood, DType]:
    """The image, the structuring element and the result's dtype."""
    if size is None and footprint is None and structure is None:
        raise ValueError(f"{op}: size, footprint, or structure must be specified")
    x = windows.as_real_image(op, input)
    if footprint is not None:
        footprint = windows.as_footprint(op, footprint, size)
    if structure is not None:
        structure = windows.as_weights(op, "structure", structure)
        dtypes.require_kind(op, "structure", structure.dtype, "biuf")
        footprint = np.ones(structure.shape, bool) if footprint is None else footprint
        if footprint.shape != structure.shape:
            raise RuntimeError(
                f"{op}: structure has shape {structure.shape}, but footprint has {footprint.shape}"
            )
    filtered = image_axes(op, axes, x.ndim)
    element = Neighborhood(op, filtered, size, footprint, structure, mode, cval, origin)
    return x, element, output_dtype(op, output, x)


def _erode(x: VkTensor, element: Neighborhood, dtype: DType) -> VkTensor:
    return element.extremum("minimum", x, dtype)


def _dilate(x: VkTensor, element: Neighborhood, dtype: DType) -> VkTensor:
    op, axes, size, footprint, structure, *_ = element
    sizes = per_axis(op, "size", size, len(axes)) if footprint is None else footprint.shape
    origins = per_axis(op, "origin", element.origin, len(axes))
    reversed_element = element._replace(
        footprint=None if footprint is None else np.flip(footprint),
        structure=None if structure is None else windows.reversed_taps(structure),
        origin=list(map(windows.flipped_origin, origins, sizes)) if len(sizes) == len(axes) else 0,
    )
    return reversed_element.extremum("maximum", x, dtype)


def _open(x: VkTensor, element: Neighborhood, dtype: DType) -> VkTensor:
    return _dilate(_erode(x, element, windows.pass_dtype(x.dtype)), element, dtype)


def _close(x: VkTensor, element: Neighborhood, dtype: DType) -> VkTensor:
    return _erode(_dilate(x, element, windows.pass_dtype(x.dtype)), element, dtype)


def _subtract(op: str, a: VkTensor, b: VkTensor, dtype: DType) -> VkTensor:
    """`a - b` as `dtype`, by the rules of a ufunc's `out`."""
    if a.dtype == b.dtype == dtypes.BOOL:
        raise TypeError(f"{op}: booleans cannot be subtracted; cast the input to an integer dtype")
    difference = a - b
    if not dtypes.same_kind(difference.dtype, dtype):
        raise TypeError(f"{op}: cannot store a {difference.dtype} result in a {dtype} output")
    return difference.astype(dtype, copy=False)
