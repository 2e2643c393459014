"""The base class of `VkTensor`, with the memory and the type that it refers to."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeVar

from vkarray._compiler import overlap
from vkarray._compiler.operands import Operand
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._runtime.device import Device
from vkarray._storage.kinds import Storage
from vkarray._storage.layout import Layout, alignment_of

Tensor = TypeVar("Tensor", bound="TensorBase")

_new = object.__new__


class Memory:
    """The device memory that a tensor and its views share.

    The graph holds only a weak reference to a lazy result's memory, which tells it whether the
    result can still be read. There is no finalizer: the pool reclaims the block when `owner` dies.
    """

    __slots__ = ("__weakref__", "block", "owner", "size", "slot", "snapshots")
    block: Any  # a Block, or `None` until the node that computes it is materialised
    owner: Any  # the pool's token, which keeps the block in use
    size: int  # the bytes that a lazy result will need
    slot: int  # its number in the current graph; stale if below the graph's `first_slot`
    snapshots: Any  # weak references to copy-on-write views and memos, to detach before a write


def memory_of(block: Any, owner: Any) -> Memory:
    memory = Memory()
    memory.block, memory.owner, memory.slot, memory.snapshots = block, owner, -1, ()
    return memory


# What a graph node without tensor operands passes in place of a memory.
NO_MEMORY = memory_of(block=None, owner=None)


class TensorType:
    """Everything about a tensor except its sizes and memory. Types are interned."""

    __slots__ = (
        "device",
        "dtype",
        "itemsize",
        "masked",
        "overlapping",
        "rank",
        "scalar",
        "sliceable",
        "storage",
        "views",
        "whole",
        "writeable",
    )  # fmt: skip
    device: Device
    dtype: DType
    itemsize: int
    rank: int
    storage: Storage
    whole: bool  # whether it covers all its memory contiguously, as it did when allocated
    writeable: bool
    scalar: bool  # a 0-d result, which acts as a NumPy scalar: `+=` rebinds it
    overlapping: bool  # whether two of its elements may be the same memory
    masked: bool  # an `x[mask]` whose length has not been read yet
    sliceable: bool  # whether it can be viewed without first being copied or moved
    views: dict[int, "TensorType"]  # a cache of the types of its slices, by rank


_types: dict[tuple[Any, ...], TensorType] = {}


def tensor_type(
    device: Device,
    dtype: DType,
    rank: int,
    storage: Storage = Storage.BUFFER,
    *,
    whole: bool = False,
    writeable: bool = True,
    scalar: bool = False,
    overlapping: bool = False,
    masked: bool = False,
) -> TensorType:
    key = device, dtype, rank, storage, whole, writeable, scalar, overlapping, masked
    interned = _types.get(key)
    if interned is None:
        new = TensorType()
        new.device, new.dtype, new.rank, new.storage, new.whole = key[:5]
        new.writeable, new.scalar, new.overlapping, new.masked = key[5:]
        new.itemsize, new.views = dtype.itemsize, {}
        new.sliceable = storage is Storage.BUFFER and not (scalar or masked)
        interned = _types.setdefault(key, new)
    return interned


def type_of_new(layout: Layout, *, scalar: bool = False) -> TensorType:
    """The type of a newly allocated tensor with this layout."""
    rank = len(layout.shape)
    scalar = scalar and not rank
    return tensor_type(layout.device, layout.dtype, rank, layout.storage, whole=True, scalar=scalar)


class TensorBase:
    """A tensor's fields and read-only properties, for the code that cannot import `VkTensor`.

    A texture has only one tensor, at offset 0, and moves to a Buffer when it is first viewed.

    A masked tensor is the result of `x[mask]`. It has only `_type` and `_masked` until something
    needs its length. Code that has not checked `_type.masked` must therefore use `_layout`, `shape`
    or `resolve`.
    """

    __slots__ = (
        "__weakref__", "_base", "_masked", "_memory", "_offset", "_shape", "_strides", "_type",
    )  # fmt: skip
    _type: TensorType
    _memory: Memory
    _shape: Shape
    _strides: Shape  # in elements
    _offset: int  # in bytes
    _base: Any  # set only on views
    _masked: Any  # set only on masked tensors

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return resolve(self)._shape if self._type.masked else self._shape

    @property
    def dtype(self) -> DType:
        """The type of the elements, as a NumPy dtype."""
        return self._type.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._type.rank

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self._type.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all elements, without a texture's padding."""
        return self.size * self.itemsize

    @property
    def strides(self) -> Shape:
        """The steps along each axis, in bytes. A texture has those of a row-major Buffer."""
        return tuple(stride * self.itemsize for stride in self._layout.strides)

    @property
    def base(self) -> Self | None:
        """The tensor whose memory this one views, if it is a view."""
        return getattr(self, "_base", None)

    @property
    def device(self) -> Device:
        """The device that holds the tensor."""
        return self._type.device

    @property
    def storage(self) -> Storage:
        """Where the tensor is held. A texture moves to a Buffer when it is first viewed.

        >>> print(vk.zeros((4, 8, 8), "float32", storage="texture3d").storage)
        texture3d
        """
        return resolve(self)._type.storage

    @property
    def extents(self) -> Shape | None:
        """A texture's size in texels of four elements, (x, y, z) or (x, y); `None` for a Buffer.

        >>> vk.zeros((4, 8, 16), "float32", storage="texture3d").extents
        (16, 8, 1)
        """
        return self._layout.extents

    @property
    def _layout(self) -> Layout:
        x_type = resolve(self)._type
        return Layout(
            x_type.device,
            self._shape,
            self._strides,
            x_type.dtype,
            x_type.storage,
            self._offset % alignment_of(x_type.dtype) == 0,
            x_type.writeable,
            x_type.scalar,
            x_type.overlapping,
        )


class TensorHooks:
    """Hooks that `_tensor/tensor.py` sets at import, so that lower layers can make tensors."""

    cls: Any = TensorBase  # becomes `VkTensor`
    # Uploads. Takes an operator's name, a host array or list, a device and a storage preference.
    from_host: Callable[[str, Any, Device, str], TensorBase]
    # Runs an operator on masked tensors. Takes the operator, arguments, attributes and `has_out`.
    call_masked: Callable[[Any, Any, Any, bool], Any]


def resolve(x: Tensor) -> Tensor:
    """`x`, with its length read if it is masked."""
    if x._type.masked and (masked := x._masked) is not None:
        masked.resolve(x)
    return x


def new_tensor(
    x_type: TensorType, memory: Any, shape: Shape, strides: Shape, offset: int = 0
) -> Any:
    x = _new(TensorHooks.cls)
    x._type, x._memory, x._shape, x._strides, x._offset = x_type, memory, shape, strides, offset
    return x


def alias(x: Tensor) -> Tensor:
    """A second tensor for the same view, unaffected if `x` is later moved or reshaped."""
    result: Tensor = new_tensor(x._type, x._memory, x._shape, x._strides, x._offset)
    return result


def copy_fields(x: TensorBase, like: TensorBase) -> None:
    """Give `x` the fields of `like`, atomically with respect to threads and signal handlers."""
    fields = like._type, like._memory, like._shape, like._strides, like._offset
    x._type, x._memory, x._shape, x._strides, x._offset = fields


def share_memory(a: TensorBase, b: TensorBase) -> bool:
    """Blocks are compared too, since a captured argument gets a new `Memory` on its block."""
    first, second = resolve(a)._memory, resolve(b)._memory
    return first is second or (first.block is second.block and first.block is not None)


def as_operand(x: TensorBase) -> Operand:
    return Operand(0, x._layout, x._shape, x._strides, x._type.dtype, x._offset)


def may_overlap(a: TensorBase, b: TensorBase) -> bool:
    """Whether the address ranges of two tensors intersect."""
    if not share_memory(a, b) or 0 in a._shape or 0 in b._shape:
        return False
    return overlap.byte_ranges_overlap(as_operand(a), as_operand(b))


def same_view(a: TensorBase, b: TensorBase) -> bool:
    """Whether two tensors, neither masked, have equal offsets, shapes, strides and dtypes."""
    alike = a._offset == b._offset and a._shape == b._shape and a._strides == b._strides
    return alike and a._type.dtype == b._type.dtype


def detach_snapshots(memory: Memory) -> None:
    """Make each snapshot of `memory` take its own copy, before `memory` is written."""
    for reference in [*memory.snapshots]:
        if (snapshot := reference()) is not None:
            snapshot.detach()
        memory.snapshots.discard(reference)
