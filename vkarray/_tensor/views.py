"""Views: tensors that share memory, and write through to one another."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from vkarray._core import caches, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._dispatch import plugins, recording
from vkarray._runtime.device import context
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage
from vkarray._tensor.ops import ops

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor

_MOST_KNOWN = 4096
# Each view's layout and its offset from its base's.
_known: dict[Hashable, tuple[layouts.Layout, int]] = {}


def move_to_buffer(x: "VkTensor") -> None:
    """Only a Buffer has strides, so a texture becomes one before it is viewed."""
    if x._layout.storage is Storage.BUFFER:
        return
    plugins.load()  # which may compute
    # A write between the copy and the move would be lost, so only this alias may use the device.
    alias = object.__new__(type(x))
    context(x.device).stream.alone(_move, x, alias, admit=alias)


def _move(x: "VkTensor", alias: "VkTensor") -> None:
    if x._layout.storage is not Storage.BUFFER:
        alias._cell, alias._layout, alias._offset = x._cell, x._layout, x._offset
        recording.relocate(x, alias.to_storage(Storage.BUFFER))


def view(
    x: "VkTensor",
    shape: Shape,
    strides: Shape,
    start: int = 0,
    *,
    dtype: DType | None = None,
    writeable: bool = True,
) -> "VkTensor":
    """A view that begins `start` of its own elements into `x`. The caller keeps it in bounds."""
    move_to_buffer(x)
    base = x._layout
    dtype = base.dtype if dtype is None else dtype
    result = object.__new__(type(x))
    result._cell = x._cell
    result._base = getattr(x, "_base", x)
    result._offset = offset = x._offset + (0 if 0 in shape else start * dtype.itemsize)
    writeable = writeable and base.writeable
    result._layout = layouts.viewed(base.device, shape, strides, dtype, offset, writeable)
    return result


def recall(x: "VkTensor", how: Hashable) -> "VkTensor | None":
    """The view of `x` that `remember` saw made in this way, of a tensor laid out like it."""
    known = _known.get((x._layout, x._offset % layouts.WIDEST_ALIGNMENT, how))
    if known is None:
        return None
    result = object.__new__(type(x))
    result._cell, result._layout, result._offset = x._cell, known[0], x._offset + known[1]
    result._base = getattr(x, "_base", x)
    return result


def remember(x: "VkTensor", how: Hashable, result: "VkTensor") -> "VkTensor":
    """Note a view for `recall`, since working one out costs more than a dispatch. Returns it."""
    if how is not None:
        key = x._layout, x._offset % layouts.WIDEST_ALIGNMENT, how
        caches.remember(_known, key, (result._layout, result._offset - x._offset), _MOST_KNOWN)
    return result


def reshape(x: "VkTensor", shape: ShapeLike, copy: bool | None = None) -> "VkTensor":
    new = shapes.infer_shape("reshape", x.shape, shape)
    if 0 in new:
        shapes.check_size("reshape", new, x.itemsize)
    strides = None if copy else shapes.reshaped_strides(x.shape, x._layout.strides, new)
    if strides is not None:
        return view(x, new, strides)
    if copy is False:
        raise ValueError(
            f"reshape: shape {x.shape} with these strides takes a copy to become {new}"
        )
    return view(ops.copy(x, storage=Storage.BUFFER), new, shapes.dense_strides(new))


def is_column_major(x: "VkTensor") -> bool:
    return shapes.is_dense(x.shape[::-1], x._layout.strides[::-1])


def axis_order(op: str, x: "VkTensor", order: str | None) -> list[int]:
    """The axes from the slowest to the fastest, for NumPy's `order`: "C", "F", "A" or "K"."""
    letter = order.upper() if isinstance(order, str) else order or "C"
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"{op}: order must be one of 'C', 'F', 'A' and 'K', not {order!r}")
    axes, layout = list(range(x.ndim)), x._layout
    if letter == "K" and not layout.dense and all(layout.strides):
        return sorted(axes, key=lambda axis: -abs(layout.strides[axis]))
    by_columns = letter == "F" or (letter == "A" and not layout.dense and is_column_major(x))
    return axes[::-1] if by_columns else axes


def copy(op: str, x: "VkTensor", order: str | None) -> "VkTensor":
    """A copy whose elements lie in `order`."""
    axes = axis_order(op, x, order)
    if axes == sorted(axes):
        return ops.copy(x)
    copied = ops.copy(permute(x.to_storage(Storage.BUFFER), axes))
    return owner(permute(copied, [axes.index(axis) for axis in range(x.ndim)]))


def flatten(op: str, x: "VkTensor", order: str | None, *, copy: bool) -> "VkTensor":
    """The elements in `order`: a view if they lie so, unless `copy` is set."""
    axes = axis_order(op, x, order)
    if axes != sorted(axes):
        x = permute(x.to_storage(Storage.BUFFER), axes)
    if x._layout.dense and not copy:
        return view(x, (x.size,), (1,))
    return owner(reshape(x, x.size, copy=True))


def owner(x: "VkTensor") -> "VkTensor":
    """Mark a view of a tensor that nobody else holds as having no base."""
    del x._base
    return x


def relayout(x: "VkTensor", like: "VkTensor") -> None:
    """Change `x` itself into `like`, for NumPy's few methods that do so."""
    context(x.device).stream.alone(recording.relocate, x, like)


def permute(x: "VkTensor", axes: Sequence[int]) -> "VkTensor":
    how = "permute", *axes
    if (known := recall(x, how)) is not None:
        return known
    shape, strides = ([each[axis] for axis in axes] for each in (x.shape, x._layout.strides))
    return remember(x, how, view(x, tuple(shape), tuple(strides)))


def broadcast_to(op: str, x: "VkTensor", shape: Shape) -> "VkTensor":
    """A view that is read-only, since several of its elements may be the same memory."""
    if not shapes.broadcasts_to(x.shape, shape):
        raise ValueError(f"{op}: shape {x.shape} cannot be broadcast to {shape}")
    shapes.check_size(op, shape, x.itemsize)
    strides = shapes.broadcast_strides(x.shape, x._layout.strides, shape)
    return view(x, shape, strides, writeable=False)
