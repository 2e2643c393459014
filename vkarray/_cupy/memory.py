"""CuPy's memory pools. vkarray has one for each device, and no pinned arrays."""

from __future__ import annotations

from typing import Any, NoReturn

from vkarray._runtime.device import context, default_device


class MemoryPool:
    """The current device's pool. Every instance is a handle on that same pool.

    Its sizes include results that were still lazy: asking starts their work.
    """

    __module__ = "vkarray.cupy.cuda"

    def _usage(self) -> tuple[int, int]:
        device_context = context(default_device())
        device_context.flush()
        return device_context.stream.run_exclusive(device_context.pool.usage)

    def used_bytes(self) -> int:
        """The bytes that tensors use."""
        return self._usage()[0]

    def free_bytes(self) -> int:
        """The bytes that the pool keeps for later tensors."""
        return self._usage()[1]

    def total_bytes(self) -> int:
        """The sum of `used_bytes` and `free_bytes`."""
        return sum(self._usage())

    def free_all_blocks(self, stream: Any = None) -> None:
        """Return the unused memory to the driver, as `vk.empty_cache` does."""
        context(default_device()).empty_cache()

    def malloc(self, size: int) -> NoReturn:
        """For `set_allocator` only. A call raises `NotImplementedError`."""
        raise NotImplementedError("malloc: there are no raw pointers; make a tensor with empty")

    def get_limit(self) -> int:
        """0, which means that only the device limits the pool."""
        return 0


class PinnedMemoryPool:
    """A pool that is always empty, since copies go through vkarray's own staging buffers."""

    __module__ = "vkarray.cupy.cuda"

    def n_free_blocks(self) -> int:
        """Always 0."""
        return 0

    def free_all_blocks(self) -> None:
        """There is nothing to do."""

    def malloc(self, size: int) -> bytearray:
        """`alloc_pinned_memory`."""
        return alloc_pinned_memory(size)


def alloc_pinned_memory(size: int) -> bytearray:
    """Ordinary host memory, which copies to the device as fast as any other."""
    return bytearray(size)


def set_allocator(allocator: Any = None) -> None:
    """There is nothing to do, since tensors always come from their device's pool."""


def set_pinned_memory_allocator(allocator: Any = None) -> None:
    """There is nothing to do, since no array is pinned."""


def get_default_memory_pool() -> MemoryPool:
    """The pool of the current device.

    >>> import vkarray.cupy as cp
    >>> x = cp.ones(1000, dtype="float32")
    >>> cp.get_default_memory_pool().used_bytes() >= x.nbytes
    True
    """
    return MemoryPool()


def get_default_pinned_memory_pool() -> PinnedMemoryPool:
    """An empty pool."""
    return PinnedMemoryPool()
