"""The arguments that most of ndimage shares: `output`, `axes`, and one value for each axis.

Errors have SciPy's types, which are often `RuntimeError`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkarray._api.arguments import resolve_dtype
from vkarray._api.operands import in_place
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._runtime.device import promote_on_device
from vkarray._scipy.parameters import warn
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

# An array to write the result into, or the dtype of a new one.
Output: TypeAlias = VkTensor | NDArray[Any] | DTypeLike | None


def per_axis(op: str, name: str, value: Any, count: int) -> list[Any]:
    """`value` as a list of `count` items. A single value is repeated."""
    if isinstance(value, VkTensor):
        value = value.tolist()
    if value is None or isinstance(value, (int, float, str)) or not np.iterable(value):
        return [value] * count
    if len(items := list(value)) != count:
        raise RuntimeError(f"{op}: {name} must have {count} items, one for each axis, not {items}")
    return items


def image_axes(op: str, axes: int | Iterable[int] | None, rank: int) -> tuple[int, ...]:
    """The argument `axes`, as distinct axes that are not negative, in the order given."""
    if axes is None:
        return tuple(range(rank))
    found = tuple(shapes.as_axis(op, axis, rank) for axis in shapes.as_ints(op, "axes", axes))
    if len(set(found)) != len(found):
        raise ValueError(f"{op}: axes must be unique, not {axes}")
    return found


def output_dtype(
    op: str, output: Output, x: VkTensor, shape: Shape | None = None, *, is_complex: bool = False
) -> DType:
    """Check `output`, and return the result's dtype. The default dtype and shape are those of `x`.

    `is_complex` says that the result's values are complex.
    """
    if isinstance(output, VkTensor | np.ndarray):
        expected = x.shape if shape is None else shape
        if output.shape != expected:
            raise RuntimeError(f"{op}: output has shape {output.shape}, but needs {expected}")
        if not output.flags.writeable:
            raise ValueError(f"{op}: output (shape {output.shape}) is read-only")
        if is_complex and output.dtype.kind != "c":
            raise RuntimeError(f"{op}: output must have a complex dtype, not {output.dtype}")
        return resolve_dtype(op, x.device, output.dtype.newbyteorder("="), x.dtype)
    dtype = resolve_dtype(op, x.device, output, x.dtype)
    if not is_complex or dtype.kind == "c":
        return dtype
    if output is not None:
        warn(op, "promoting specified output dtype to complex")
    return promote_on_device(x.device, dtype, dtypes.COMPLEX64)


def store_output(op: str, result: VkTensor, output: Output) -> VkTensor:
    """`result` itself, or `output` with `result` copied into it if that is an array.

    `result` has the dtype and shape that `output_dtype` checked.
    """
    if not isinstance(output, VkTensor | np.ndarray):
        return result
    with in_place(op, output, result.device) as target:
        ops.copy.into(target, result)
    # A NumPy array is returned as it is, but the annotations describe calls on tensors.
    return cast(VkTensor, output)
