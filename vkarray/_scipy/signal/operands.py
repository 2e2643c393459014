"""Helpers for signals along an axis, and for the parameters that stay on the host."""

from __future__ import annotations

from typing import Any, TypeAlias

from numpy.typing import NDArray

import vkarray as vk
from vkarray._api.arguments import as_tensor
from vkarray._api.operands import as_viewable_buffer, slice_axis
from vkarray._core import shapes
from vkarray._core.caches import Cache
from vkarray._core.dtypes import DType
from vkarray._runtime.device import Device, narrow_dtype
from vkarray._tensor import views
from vkarray._tensor.tensor import VkTensor

Array: TypeAlias = NDArray[Any]

# Parameters of up to this size stay on the device, since filters and windows are used many times.
_MAX_CACHED_BYTES = 1 << 17
_uploads: Cache[object, VkTensor] = Cache(64)

_NUMPY_MODES = ("constant", "wrap", "edge", "symmetric", "reflect")
EXTENSION_MODES = (*_NUMPY_MODES, "antisymmetric", "antireflect", "smooth", "line")


def as_signal(op: str, x: Any, axis: Any, device: Device | None = None) -> tuple[VkTensor, int]:
    """`x` as a Buffer tensor, and `axis` made non-negative."""
    x = as_viewable_buffer(as_tensor(op, x, device))
    return x, shapes.as_axis(op, axis, x.ndim)


def constant(values: Array, dtype: DType, device: Device) -> VkTensor:
    """Parameters on the device. The tensor may be shared, so never write to it or return it."""
    values = values.astype(narrow_dtype(device, dtype), copy=False)
    if values.nbytes > _MAX_CACHED_BYTES:
        return vk.asarray(values, device=device, storage="buffer")
    key = device, values.dtype, values.shape, values.tobytes()
    if (tensor := _uploads.get(key)) is None:
        tensor = _uploads.add(key, vk.asarray(values, device=device, storage="buffer"))
    return tensor


def along(vector: VkTensor, axis: int, rank: int) -> VkTensor:
    """`vector` with the shape that broadcasts it along `axis`."""
    return as_viewable_buffer(vector).reshape([-1 if each == axis else 1 for each in range(rank)])


def resized(shape: shapes.Shape, axis: int, size: int) -> shapes.Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def segments(x: VkTensor, axis: int, size: int, step: int) -> VkTensor:
    """A view of the segments that start `step` apart. `axis` becomes two: (segment, sample)."""
    x = as_viewable_buffer(x)
    count, stride = (x.shape[axis] - size) // step + 1, x._strides[axis]
    shape = (*x.shape[:axis], count, size, *x.shape[axis + 1 :])
    shapes.check_rank("segments", shape)
    strides = (*x._strides[:axis], step * stride, *x._strides[axis:])
    return views.view(x, shape, strides, writeable=False, overlapping=step < size)


def extend(
    x: VkTensor, axis: int, before: int, after: int, mode: str = "constant", cval: Any = 0
) -> VkTensor:
    """`x` continued at both ends of `axis`, by one of `EXTENSION_MODES`. It may be `x` itself."""
    if not before and not after:
        return as_viewable_buffer(x)
    size = x.shape[axis]
    widths = [(before, after) if each == axis else (0, 0) for each in range(x.ndim)]

    def positions(start: int, stop: int) -> VkTensor:
        return along(vk.arange(start, stop, dtype="int32", device=x.device), axis, x.ndim)

    if mode == "constant":
        extended = vk.pad(x, widths, constant_values=cval)
    elif mode in _NUMPY_MODES:
        extended = vk.pad(x, widths, mode)
    elif mode == "antireflect":
        extended = vk.pad(x, widths, "reflect", reflect_type="odd")
    elif mode == "antisymmetric":
        mirrored = vk.pad(x, widths, "symmetric")
        extended = vk.where(positions(-before, size + after) // size % 2 == 1, -mirrored, mirrored)
    else:  # a line from each end, through its neighbour ("smooth") or through the other end
        run = min(1, size - 1) if mode == "smooth" else size - 1
        first, second, last_but_one, last = (
            slice_axis(x, axis, i, i + 1) for i in (0, run, size - 1 - run, size - 1)
        )
        head = first + (second - first) / max(run, 1) * positions(-before, 0).astype(x.dtype)
        tail = last + (last - last_but_one) / max(run, 1) * positions(1, after + 1).astype(x.dtype)
        extended = vk.concat([head, x, tail], axis=axis)
    return as_viewable_buffer(extended)
