"""Ownership of device memory."""

from vkarray._core import shapes
from vkarray._runtime.block import Block
from vkarray._storage.layout import Layout


class Cell:
    """The memory that a tensor and its views share. The last of them to go returns the block."""

    __slots__ = ("block",)
    block: Block

    def __del__(self) -> None:
        # The collector may run this anywhere, so it must neither lock nor call Vulkan.
        try:
            block = self.block
        except AttributeError:  # interrupted before it got one
            return
        block.bin.free.append(block)


class Stored:
    """What the layers under `VkTensor` know of a tensor.

    A texture has one tensor, at offset 0. Its first view moves it to a Buffer, which replaces the
    tensor's cell and layout under the device's lock.
    """

    __slots__ = ("__weakref__", "_cell", "_layout", "_offset")
    _cell: Cell
    _layout: Layout
    _offset: int  # in bytes


def may_overlap(a: Stored, b: Stored) -> bool:
    """Whether the address ranges of two tensors meet."""
    if a._cell is not b._cell or not (a._layout.size and b._layout.size):
        return False
    (a_start, a_end), (b_start, b_end) = _byte_range(a), _byte_range(b)
    return a_start < b_end and b_start < a_end


def same_elements(a: Stored, b: Stored) -> bool:
    """Whether each element of one tensor is the same memory as that element of the other."""
    return a._cell is b._cell and a._offset == b._offset and a._layout is b._layout


def _byte_range(x: Stored) -> tuple[int, int]:
    low, high = shapes.span(x._layout.shape, x._layout.strides)
    itemsize = x._layout.dtype.itemsize
    return x._offset + low * itemsize, x._offset + (high + 1) * itemsize
