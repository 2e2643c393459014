"""Views: tensors that share memory, and write through to one another.

Strides and starts count elements. A Buffer is a tensor in plain memory, as opposed to a texture. In
a tensor's type, `whole` means that it covers all its memory contiguously, and `sliceable` that it
can be viewed without first being copied or moved.
"""

from collections.abc import Sequence

from vkarray._core import counters, shapes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._dispatch import plugins
from vkarray._graph import memo, recording
from vkarray._graph.tensors import Tensor, TensorBase, TensorType, resolve, tensor_type
from vkarray._runtime.device import context
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage, as_preference
from vkarray._tensor.base_ops import ops

_new = object.__new__


def move_to_buffer(x: TensorBase) -> None:
    """Only a Buffer has strides, so a texture becomes one before it is viewed."""
    if resolve(x)._type.storage is not Storage.BUFFER:
        plugins.load()  # a plug-in may run operators, so load it before taking the device
        # A write between the copy and the switch would be lost, so admit no operator but the copy.
        context(x.device).stream.run_exclusive(_move, x, allowed_operator="vkarray::_to_buffer")


def _move(x: TensorBase) -> None:
    if x._type.storage is not Storage.BUFFER:
        recording.relocate(x, ops._to_buffer(x))
        counters.count("conversions")


def slice_type(base: TensorType, rank: int) -> TensorType:
    """The type of a view that has its base's dtype and flags."""
    view_type = tensor_type(
        base.device, base.dtype, rank, writeable=base.writeable, overlapping=base.overlapping
    )
    return base.views.setdefault(rank, view_type)


def sliced(x: Tensor, shape: Shape, strides: Shape, start: int) -> Tensor:
    """The fast path of `view`. `x` must be `sliceable`, and `start` 0 if the view is empty."""
    base_type = x._type
    result = _new(type(x))
    try:
        result._type = base_type.views[len(shape)]
    except KeyError:
        result._type = slice_type(base_type, len(shape))
    result._memory = x._memory
    result._shape = shape
    result._strides = strides
    result._offset = x._offset + start * base_type.itemsize
    result._base = x if base_type.whole else getattr(x, "_base", x)
    return result


def view(
    x: Tensor,
    shape: Shape,
    strides: Shape,
    start: int = 0,
    *,
    dtype: DType | None = None,
    writeable: bool = True,
    overlapping: bool = False,
    for_write: bool = False,
) -> Tensor:
    """A view that begins `start` elements of `dtype` into `x`. The caller checks the bounds.

    A scalar is immutable, as NumPy's are, so its view is of a copy unless it is `for_write`.
    """
    if not x._type.sliceable:
        move_to_buffer(x)
        x = ops.copy(x) if x._type.scalar and not for_write else x
    start = 0 if 0 in shape else start
    if dtype is None and writeable and not overlapping:
        return sliced(x, shape, strides, start)
    base_type, result = x._type, sliced(x, shape, strides, 0)
    result._type = view_type = tensor_type(
        base_type.device,
        base_type.dtype if dtype is None else dtype,
        len(shape),
        writeable=writeable and base_type.writeable,
        overlapping=overlapping or base_type.overlapping,
    )
    result._offset += start * view_type.itemsize
    return result


def to_storage(x: Tensor, storage: str) -> Tensor:
    preference = as_preference("to_storage", storage)
    target = layouts.place_cached("to_storage", x.device, x.shape, x.dtype, preference)
    if target.storage is x.storage:
        return x
    counters.count("conversions")
    return ops.copy(x, storage=target.storage)


def reshape(x: Tensor, shape: ShapeLike, copy: bool | None = None) -> Tensor:
    new_shape = shapes.infer_shape("reshape", x.shape, shape)
    if 0 in new_shape:
        shapes.check_size("reshape", new_shape, x.itemsize)
    if x._type.whole and not copy:
        return view(x, new_shape, shapes.contiguous_strides(new_shape))
    strides = None if copy else shapes.reshaped_strides(x.shape, x._strides, new_shape)
    if strides is not None:
        return view(x, new_shape, strides)
    if copy is False:
        raise ValueError(
            f"reshape: shape {x.shape} with these strides takes a copy to become {new_shape}"
        )
    return view(
        ops.copy(x, storage=Storage.BUFFER), new_shape, shapes.contiguous_strides(new_shape)
    )


def is_column_major(x: TensorBase) -> bool:
    return shapes.is_contiguous(x.shape[::-1], x._strides[::-1])


def axis_order(op: str, x: TensorBase, order: str | None) -> list[int]:
    """The axes from the slowest to the fastest, for NumPy's `order`: "C", "F", "A" or "K"."""
    letter = order.upper() if isinstance(order, str) else order or "C"
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"{op}: order must be one of 'C', 'F', 'A' and 'K', not {order!r}")
    axes, layout = list(range(x.ndim)), x._layout
    if letter == "K" and not layout.contiguous and all(layout.strides):
        return sorted(axes, key=lambda axis: -abs(layout.strides[axis]))
    by_columns = letter == "F" or (letter == "A" and not layout.contiguous and is_column_major(x))
    return axes[::-1] if by_columns else axes


def copy(op: str, x: Tensor, order: str | None) -> Tensor:
    """A copy whose elements are laid out in `order`."""
    axes = axis_order(op, x, order)
    if axes == sorted(axes):
        return ops.copy(x)
    copied = ops.copy(permute(to_storage(x, Storage.BUFFER), axes))
    return without_base(permute(copied, [axes.index(axis) for axis in range(x.ndim)]))


def flatten(op: str, x: Tensor, order: str | None, *, copy: bool) -> Tensor:
    """The elements in `order`, as a 1-d view where that is possible and `copy` is false."""
    axes = axis_order(op, x, order)
    if axes != sorted(axes):
        x = permute(to_storage(x, Storage.BUFFER), axes)
    if x._layout.contiguous and not copy:
        return view(x, (x.size,), (1,))
    return without_base(reshape(x, x.size, copy=True))


def without_base(x: Tensor) -> Tensor:
    """Clear the base of a view of a temporary, so that it looks like a fresh array."""
    del x._base
    return x


def rebind(x: TensorBase, like: TensorBase) -> None:
    """Make `x` refer to the view `like`, for methods such as `resize` that work in place."""
    memo.note_writes([resolve(x)._memory])
    context(x.device).stream.run_exclusive(recording.relocate, x, like)


def permute(x: Tensor, axes: Sequence[int]) -> Tensor:
    sizes, x_strides, shape, strides = x.shape, x._strides, (), ()
    for axis in axes:
        shape += (sizes[axis],)  # type: ignore[assignment]
        strides += (x_strides[axis],)  # type: ignore[assignment]
    return view(x, shape, strides)


def reverse_axes(x: Tensor) -> Tensor:
    return view(x, x.shape[::-1], x._strides[::-1])


def broadcast_to(op: str, x: Tensor, shape: Shape) -> Tensor:
    """A view that is read-only, since several of its elements may be the same memory."""
    if not shapes.broadcasts_to(x.shape, shape):
        raise ValueError(f"{op}: shape {x.shape} cannot be broadcast to {shape}")
    shapes.check_size(op, shape, x.itemsize)
    strides = shapes.broadcast_strides(x.shape, x._strides, shape)
    return view(x, shape, strides, writeable=False)
