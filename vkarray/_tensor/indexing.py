"""`x[key]` and `x[key] = value`."""

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from vkarray._core import shapes
from vkarray._core.shapes import Shape
from vkarray._storage.cell import Stored, same_elements
from vkarray._storage.kinds import Storage
from vkarray._tensor import host, views
from vkarray._tensor.ops import ops

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor


def _select(x: "VkTensor", key: Any) -> tuple[Shape, Shape, int]:
    """The shape, strides and first element of a basic index."""
    items = key if isinstance(key, tuple) else (key,)
    ellipses = sum(item is ... for item in items)
    consumed = sum(item is not None and item is not ... for item in items)
    if ellipses > 1:
        raise IndexError(f"index: {key} has more than one ellipsis")
    if consumed > x.ndim:
        raise IndexError(f"index: {consumed} indices are too many for shape {x.shape}")
    axes = enumerate(zip(x.shape, x._layout.strides, strict=True))
    kept, start = [], 0
    for item in items if ellipses else (*items, ...):
        if item is None:
            kept.append((1, 0))
        elif item is ...:
            kept += [next(axes)[1] for _ in range(x.ndim - consumed)]
        else:
            axis, (size, stride) = next(axes)
            if isinstance(item, slice):
                chosen = range(*item.indices(size))
                kept.append((len(chosen), stride * chosen.step if len(chosen) > 1 else stride))
                start += chosen.start * stride
                continue
            index = operator.index(item)
            if not -size <= index < size:
                raise IndexError(
                    f"index: {index} is out of bounds for axis {axis} with size {size}"
                )
            start += index % size * stride
    return tuple(size for size, _ in kept), tuple(stride for _, stride in kept), start


def getitem(x: "VkTensor", key: Any) -> "VkTensor":
    shape, strides, start = _select(x, key)
    if not shape and not any(item is ... for item in (key if isinstance(key, tuple) else (key,))):
        return ops._element(x, start)
    return views.view(x, shape, strides, start)


def setitem(x: "VkTensor", key: Any, value: Any) -> None:
    shape, strides, start = _select(x, key)
    whole = (shape, strides, start) == (x.shape, x._layout.strides, 0)
    assign(x if whole else views.view(x, shape, strides, start), value)


def assign(target: "VkTensor", value: Any) -> None:
    """`target[...] = value`, which broadcasts and casts between any dtypes."""
    device, dtype = target.device, target.dtype
    if isinstance(value, int | float | complex | np.generic):
        ops.full.into(target, value, shape=(), dtype=dtype, storage=Storage.BUFFER, device=device)
        return
    if not isinstance(value, Stored):
        value = host.upload("assignment", value, device, Storage.BUFFER, dtype)
    if same_elements(value, target) and target._layout.writeable:
        return  # the last step of `x[key] += y`
    extra = value.ndim - target.ndim
    if extra > 0 and set(value.shape[:extra]) == {1}:
        value = views.reshape(value, value.shape[extra:])
    if not shapes.broadcasts_to(value.shape, target.shape):
        raise ValueError(f"assignment: shape {value.shape} does not broadcast to {target.shape}")
    ops.astype.into(target, value, dtype=dtype)
