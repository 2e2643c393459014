"""Everything about a tensor that a plan depends on. Equal layouts are one object."""

import functools
import math
import weakref
from dataclasses import dataclass

from vkarray._core import shapes
from vkarray._core.concurrency import cached_property
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._runtime.block import Bin
from vkarray._runtime.device import Device, context
from vkarray._storage import placement
from vkarray._storage.kinds import Storage

# Offsets that agree modulo this many bytes are alike to `is_aligned`, in every dtype.
WIDEST_ALIGNMENT = 64


@dataclass(frozen=True, eq=False)
class Layout:
    """Made only by this module's functions, so that a signature hashes it by identity.

    A texture has the strides of a dense Buffer; they number its elements.
    """

    device: Device
    shape: Shape
    strides: Shape
    dtype: DType
    storage: Storage
    aligned: bool  # whether vector loads may start at the first element
    writeable: bool
    scalar: bool  # a 0-d result, which acts as a NumPy scalar: `+=` rebinds it

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def dense(self) -> bool:
        return shapes.is_dense(self.shape, self.strides)

    @cached_property
    def span(self) -> tuple[int, int]:
        return shapes.span(self.shape, self.strides)

    @cached_property
    def extents(self) -> Shape | None:
        is_buffer = self.storage is Storage.BUFFER
        return None if is_buffer else placement.extents(self.shape, self.storage)

    @cached_property
    def bin(self) -> Bin:
        """Where a new tensor of this layout gets its memory."""
        pool = context(self.device).pool
        if self.extents is None:
            return pool.buffers(self.size * self.dtype.itemsize)
        return pool.images(self.dtype.itemsize, self.extents)


_Fields = tuple[Device, Shape, Shape, DType, Storage, bool, bool, bool]
_layouts: weakref.WeakValueDictionary[_Fields, Layout] = weakref.WeakValueDictionary()


def _intern(fields: _Fields) -> Layout:
    with context(fields[0]).stream.lock:
        return _layouts.setdefault(fields, Layout(*fields))


def is_aligned(offset: int, dtype: DType) -> bool:
    """Whether a byte offset suits both a load of four elements and one of 16 bytes."""
    return offset % max(16, 4 * dtype.itemsize) == 0


@functools.lru_cache(maxsize=1024)
def placed(
    op: str, device: Device, shape: Shape, dtype: DType, preference: str, scalar: bool = False
) -> Layout:
    """The layout of a new tensor."""
    shapes.check_rank(op, shape)
    storage = placement.place(op, shape, dtype, preference, placement.limits_of(device))
    shapes.check_size(op, shape, dtype.itemsize)
    strides = shapes.dense_strides(shape)
    return _intern((device, shape, strides, dtype, storage, True, True, scalar and not shape))


@functools.lru_cache(maxsize=1024)
def viewed(
    device: Device, shape: Shape, strides: Shape, dtype: DType, offset: int, writeable: bool
) -> Layout:
    """The layout of a view that starts `offset` bytes into a Buffer."""
    aligned = is_aligned(offset, dtype)
    return _intern((device, shape, strides, dtype, Storage.BUFFER, aligned, writeable, False))
