"""Creation functions. Each takes `storage=`: "auto", "texture3d", "texture2d" or "buffer"."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_tensor, chosen_dtype
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import ShapeLike
from vkarray._runtime.device import DeviceLike, as_device
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import as_preference
from vkarray._tensor import host, indexing
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = ["asarray", "empty", "full", "ones", "zeros"]


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    storage: str | None = None,
) -> VkTensor:
    """A tensor with the values of a tensor, a number, nested lists, a buffer or a host array.

    A tensor is returned as it is unless `copy=True` or another dtype, device or storage is asked
    for. Host data is always copied, so `copy=False` raises `ValueError` for it.
    """
    is_tensor = isinstance(obj, VkTensor)
    target = obj.device if is_tensor and device is None else as_device("asarray", device)
    wanted = None if dtype is None else chosen_dtype("asarray", target, dtype, dtypes.FLOAT64)
    preference = obj.storage if is_tensor and storage is None else as_preference("asarray", storage)
    if not is_tensor or target is not obj.device:
        if copy is False:
            raise ValueError(f"asarray: a {type(obj).__name__} reaches {target} only as a copy")
        return host.upload("asarray", obj, target, preference, wanted)

    x: VkTensor = obj
    wanted = x.dtype if wanted is None else wanted
    if copy is None and wanted == x.dtype and storage is None:
        return x
    placed = layouts.placed("asarray", target, x.shape, wanted, preference).storage
    if copy is False and (wanted, placed) != (x.dtype, x.storage):
        raise ValueError(
            f"asarray: {x.dtype} in {x.storage} takes a copy to be {wanted} in {placed}"
        )
    if copy or wanted != x.dtype:
        return ops.astype(x, dtype=wanted, storage=placed)
    return x.to_storage(placed)


def _filled(
    op: str,
    shape: ShapeLike,
    value: Any,
    dtype: DTypeLike | None,
    device: DeviceLike,
    storage: str | None,
) -> VkTensor:
    """A new tensor of a number, or of anything where `value` is `None`."""
    target, sizes = as_device(op, device), shapes.as_shape(op, shape)
    implied = dtypes.FLOAT64 if value is None else dtypes.as_dtype(op, dtypes.dtype_of(value))
    wanted = chosen_dtype(op, target, dtype, implied)
    layout = layouts.placed(op, target, sizes, wanted, as_preference(op, storage))
    if value is None:
        return host.allocate(layout)
    return ops.full(value, shape=sizes, dtype=wanted, storage=layout.storage, device=target)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    storage: str | None = None,
) -> VkTensor:
    """A new tensor that holds anything."""
    return _filled("empty", shape, None, dtype, device, storage)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    storage: str | None = None,
) -> VkTensor:
    """A new tensor of zeros, float64 by default."""
    return _filled("zeros", shape, 0.0, dtype, device, storage)


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    storage: str | None = None,
) -> VkTensor:
    """A new tensor of ones, float64 by default."""
    return _filled("ones", shape, 1.0, dtype, device, storage)


def full(
    shape: ShapeLike,
    fill_value: TensorLike,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    storage: str | None = None,
) -> VkTensor:
    """A tensor of `fill_value`, a number or an array to broadcast, in its dtype by default."""
    if isinstance(fill_value, int | float | complex | np.number | np.bool_):
        return _filled("full", shape, fill_value, dtype, device, storage)
    values = as_tensor("full", fill_value, as_device("full", device))
    target = values.device if device is None else device
    result = _filled("full", shape, None, values.dtype if dtype is None else dtype, target, storage)
    indexing.assign(result, values.to_device(target))
    return result
