"""Ownership of device memory."""

from typing import Any

from vkarray._storage.layout import Layout


class Cell:
    """The memory that a tensor and its views share. The last of them to go returns the block.

    The queue of waiting commands, in the layer above, fills in `value` and `maker`.
    """

    __slots__ = ("__weakref__", "block", "maker", "value")
    block: Any  # a Block, or `None` while the command that makes it waits
    value: Any  # what waiting commands know of it; if set, it owns the block
    maker: Any  # the plan that made it, until a command that could have merged with that reads it

    def __del__(self) -> None:
        # The collector may run this anywhere, so it must neither lock nor call Vulkan.
        try:
            block, value = self.block, self.value
        except AttributeError:  # interrupted before it got them
            return
        if block is None:
            return
        if value is None:
            block.bin.free.append(block)
        else:
            value.abandon()


def owner_of(block: Any) -> Cell:
    cell = Cell()
    cell.value = cell.maker = None
    cell.block = block
    return cell


class Stored:
    """What the layers under `VkTensor` know of a tensor.

    A texture has one tensor, at offset 0. Its first view moves it to a Buffer, which replaces the
    tensor's cell and layout under the device's lock.
    """

    __slots__ = ("__weakref__", "_cell", "_layout", "_offset")
    _cell: Cell
    _layout: Layout
    _offset: int  # in bytes


def share_memory(a: Stored, b: Stored) -> bool:
    """A capture's stand-in for an argument has a cell of its own, with the argument's value."""
    return a._cell is b._cell or (a._cell.value is not None and a._cell.value is b._cell.value)


def may_overlap(a: Stored, b: Stored) -> bool:
    """Whether the address ranges of two tensors meet."""
    if not (share_memory(a, b) and a._layout.size and b._layout.size):
        return False
    a_start, a_end = byte_range(a._offset, a._layout)
    b_start, b_end = byte_range(b._offset, b._layout)
    return a_start < b_end and b_start < a_end


def same_elements(a: Stored, b: Stored) -> bool:
    """Whether each element of one tensor is the same memory as that element of the other."""
    return a._layout is b._layout and a._offset == b._offset and share_memory(a, b)


def clashes(source: Stored, target: Stored) -> bool:
    """Whether writing one element of `target` may change another element of `source`."""
    return may_overlap(source, target) and not same_elements(source, target)


def byte_range(offset: int, layout: Layout) -> tuple[int, int]:
    low, high = layout.span
    itemsize = layout.dtype.itemsize
    return offset + low * itemsize, offset + (high + 1) * itemsize
