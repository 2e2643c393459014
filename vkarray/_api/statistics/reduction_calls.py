"""Helpers shared by the reductions: the operator call, `where=`, `initial=` and warnings."""

from __future__ import annotations

import math
import numbers
import warnings
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_mask, as_tensor, resolve_dtype
from vkarray._core import shapes
from vkarray._core.callers import user_stacklevel
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._dispatch.operator import InlineCache, remember
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage
from vkarray._tensor import host, indexing
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

AxesLike: TypeAlias = ShapeLike | None

_signatures: InlineCache = {}  # by operator, tensor type, axes and `keepdims`


def call_reduction(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    **attrs: Any,
) -> VkTensor:
    """Call the reduction operator named `op`. Attributes at their defaults are left out."""
    if type(x) is not VkTensor:
        x = as_tensor(op, x, None, dtype)
    if axis is not None and type(axis) is not int:
        axis = shapes.as_ints(op, "axis", axis)
    key = None if attrs or dtype is not None else (op, x._type, axis, bool(keepdims))
    if signature := _signatures.get(key):
        return signature.call(x)  # type: ignore[no-any-return]
    if axis is not None:
        attrs["axis"] = axis
    if keepdims:
        attrs["keepdims"] = True
    if dtype is not None:
        attrs["dtype"] = resolve_dtype(op, x.device, dtype, x.dtype)
    operator = getattr(ops, op)
    if key:
        remember(_signatures, [key], operator.signature(key[1], **attrs))
    result: VkTensor = operator(x, **attrs)
    return result


def warn_if_too_few(op: str, x: VkTensor, axis: AxesLike, correction: float = 0) -> None:
    """Warn, as NumPy does, if the shape alone shows that a mean or a variance is NaN."""
    axes = shapes.as_axes(op, axis, x.ndim)
    if math.prod(x.shape[axis_index] for axis_index in axes) > correction:
        return
    message = f"{op}: shape {x.shape} has too few elements along axes {axes}, so the result is NaN"
    warnings.warn(message, RuntimeWarning, stacklevel=user_stacklevel())


def initial_tensor(op: str, initial: Any, dtype: DType, x: VkTensor, shape: Shape = ()) -> VkTensor:
    """A tensor of `initial`, which must be one number, on the device of `x`."""
    if not isinstance(initial, numbers.Number) and getattr(initial, "shape", None) != ():
        raise ValueError(f"{op}: initial must be one number, not {initial!r}")
    start = host.allocate(
        VkTensor, layouts.place_cached(op, x.device, shape, dtype, Storage.BUFFER)
    )
    indexing.assign(start, initial)
    return start


def apply_where(op: str, x: TensorLike, where: TensorLike, fill_value: Any) -> VkTensor:
    """`x`, with `fill_value` wherever `where` is false. A bool fill keeps the dtype of `x`."""
    x = as_tensor(op, x)
    return x if where is True else ops.where(as_mask(op, where, x.device, x.shape), x, fill_value)
