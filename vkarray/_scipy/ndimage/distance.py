"""The Euclidean distance transform."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.array_manipulation.joining import stack
from vkarray._api.operands import as_viewable_buffer, with_shape
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._runtime.device import narrow_dtype
from vkarray._scipy.ndimage.arguments import output_dtype, per_axis, store_output
from vkarray._scipy.ndimage.structures import check_pixel_count
from vkarray._scipy.parameters import as_float
from vkarray._tensor.ops import list_ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["distance_transform_edt"]

# One thread may search a whole line of any axis but the first, so a longer axis goes first.
_MAX_LINE = 1 << 16


def distance_transform_edt(
    input: TensorLike,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: VkTensor | NDArray[Any] | None = None,
    indices: VkTensor | NDArray[Any] | None = None,
) -> Any:
    """The exact Euclidean distance from each element to the nearest zero, as float64.

    `sampling` is the spacing along each axis, and must be positive and finite. `return_indices`
    adds the coordinates of those zeros, as int32 of shape `(input.ndim, *input.shape)`. A result is
    written to `distances` or `indices` if that is given, and is then not returned. If there is no
    zero, distances are measured from index -1 of the first axis.

    >>> print(vk.scipy.ndimage.distance_transform_edt([1, 0, 1, 1, 1, 0], sampling=2))
    [2. 0. 2. 4. 2. 0.]
    """
    op = "distance_transform_edt"
    x = as_tensor(op, input != 0 if isinstance(input, np.ndarray) else input)
    x = with_shape(x, x.shape or (1,))
    check_pixel_count(op, x)
    steps = per_axis(op, "sampling", 1 if sampling is None else sampling, x.ndim)
    steps = [as_float(op, "sampling", step) for step in steps]
    if not all(0 < step < math.inf for step in steps):
        raise ValueError(f"{op}: sampling must be positive and finite, not {sampling}")
    if not (return_distances or return_indices):
        raise RuntimeError(f"{op}: at least one of return_distances/return_indices must be True")
    real = narrow_dtype(x.device, dtypes.FLOAT64)
    _check_target(op, "distances", distances, return_distances, x, x.shape, real)
    _check_target(op, "indices", indices, return_indices, x, (x.ndim, *x.shape), dtypes.INT32)

    first = x.shape.index(max(x.shape)) if max(x.shape) > _MAX_LINE else 0
    steps[0], steps[first] = steps[first], steps[0]

    def swapped(y: VkTensor) -> VkTensor:
        return as_viewable_buffer(y).swapaxes(0, first) if first else y

    found = list_ops._distance_transform(
        swapped(x),
        sampling=tuple(steps),
        distances=bool(return_distances),
        features=bool(return_indices),
    )
    results = []
    if return_distances:
        results.append((swapped(found[0]).copy("C") if first else found[0], distances))
    if return_indices:
        coordinates = _unravel(swapped(found[-1]), found[-1].shape)
        coordinates[0], coordinates[first] = coordinates[first], coordinates[0]
        results.append((stack(coordinates), indices))
    for result, target in results:
        store_output(op, result, target)
    returned = tuple(result for result, target in results if target is None)
    return returned[0] if len(returned) == 1 else returned or None


def _check_target(
    op: str, name: str, target: Any, is_wanted: bool, x: VkTensor, shape: Shape, dtype: DType
) -> None:
    if target is None:
        return
    if not isinstance(target, VkTensor | np.ndarray):
        raise TypeError(f"{op}: {name} must be an array, not a {type(target).__name__}")
    if not is_wanted:
        raise RuntimeError(f"{op}: return_{name} must be True if {name} is supplied")
    if output_dtype(op, target, x, shape) != dtype:
        raise RuntimeError(f"{op}: {name} must have dtype {dtype}, not {target.dtype}")


def _unravel(flat: VkTensor, shape: Shape) -> list[VkTensor]:
    """The coordinates of flat indices. The first is not wrapped, so that it may be -1."""
    quotients = [flat // max(stride, 1) for stride in shapes.contiguous_strides(shape)]
    return [quotients[0], *(x % size for x, size in zip(quotients[1:], shape[1:], strict=True))]
