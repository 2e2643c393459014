"""The call of a reducing operator, and the `where` and `initial` that NumPy adds to it."""

import numbers
from typing import Any, TypeAlias

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_mask, as_tensor, chosen_dtype
from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage
from vkarray._tensor import host, indexing
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

AxesLike: TypeAlias = ShapeLike | None


def reduced(
    op: str,
    x: TensorLike,
    axis: AxesLike,
    keepdims: bool,
    dtype: DTypeLike | None = None,
    **attrs: Any,
) -> VkTensor:
    """Call a reducing operator. Defaults are left out, which makes its plan quicker to find."""
    x = as_tensor(op, x)
    if axis is not None:
        attrs["axis"] = axis if type(axis) is int else shapes.as_ints(op, "axis", axis)
    if keepdims:
        attrs["keepdims"] = True
    if dtype is not None:
        attrs["dtype"] = chosen_dtype(op, x.device, dtype, x.dtype)
    result: VkTensor = getattr(ops, op)(x, **attrs)
    return result


def start_value(op: str, initial: Any, dtype: DType, x: VkTensor, shape: Shape = ()) -> VkTensor:
    """A tensor of `initial`, which must be one number, on the device of `x`."""
    if not isinstance(initial, numbers.Number) and getattr(initial, "shape", None) != ():
        raise ValueError(f"{op}: initial must be one number, not {initial!r}")
    start = host.allocate(layouts.placed(op, x.device, shape, dtype, Storage.BUFFER))
    indexing.assign(start, initial)
    return start


def masked(op: str, x: TensorLike, where: TensorLike, filler: Any) -> VkTensor:
    """`x`, with `filler` wherever `where` is false. A bool filler keeps any dtype."""
    x = as_tensor(op, x)
    return x if where is True else ops.where(as_mask(op, where, x.device, x.shape), x, filler)
