"""`repr` and `str`, which read back only the elements that they show."""

from typing import TYPE_CHECKING

import numpy as np

from vkarray._tensor import host
from vkarray._tensor.ops import ops

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor


def _format(x: "VkTensor", separator: str, prefix: str) -> str:
    options = np.get_printoptions()
    edge = options["edgeitems"]
    long_axes = [axis for axis, size in enumerate(x.shape) if size > 2 * edge]
    if x.size <= options["threshold"] or not long_axes or not edge or x.ndim + len(long_axes) > 32:
        return np.array2string(host.download(x), separator=separator, prefix=prefix)

    # A long axis becomes two: which end, and the place within that end.
    shape: list[int] = []
    strides: list[int] = []
    for size, stride in zip(x.shape, x._layout.strides, strict=True):
        shape += [2, edge] if size > 2 * edge else [size]
        strides += [(size - edge) * stride, stride] if size > 2 * edge else [stride]
    shown = host.download(ops._window(x, shape=tuple(shape), strides=tuple(strides)))
    shown = shown.reshape([min(size, 2 * edge) for size in x.shape])
    for axis in long_axes:  # one more element in the middle makes NumPy print its ellipsis
        shown = np.insert(shown, edge, 0, axis)
    return np.array2string(shown, separator=separator, prefix=prefix, threshold=0)


def as_str(x: "VkTensor") -> str:
    return _format(x, " ", "") if x.ndim else str(host.download(x)[()])


def as_repr(x: "VkTensor") -> str:
    threshold = np.get_printoptions()["threshold"]
    hidden = x.size > threshold or (x.size == 0 and x.ndim > 1)
    shape = f", shape={x.shape}" if hidden else ""
    values = _format(x, ", ", "VkTensor(")
    return f"VkTensor({values}{shape}, dtype={x.dtype}, storage='{x.storage}')"
