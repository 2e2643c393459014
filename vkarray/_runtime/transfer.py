"""Uploads and downloads.

On unified memory the host copies straight to or from a block. Otherwise the data is double-buffered
through staging buffers in host-cached memory.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from vkarray._core.errors import OutOfMemoryError
from vkarray._runtime.binding import api
from vkarray._runtime.block import Block
from vkarray._runtime.device_errors import ErrorLog
from vkarray._runtime.heap import Allocation
from vkarray._runtime.parallel_copy import Bytes, Copy, parallel_copier
from vkarray._runtime.pool import ALIGNMENT, Pool
from vkarray._runtime.stream import Stream

# The limit of vkCmdUpdateBuffer, which needs neither a staging buffer nor a submission.
_INLINE_BYTES = 65536
_PAGE_BYTES = 4096
# There are two staging buffers, so the host copies through one while the device uses the other.
_STAGING_BYTES = 8 << 20
# The copying threads synchronize once per buffer, so these larger ones double their speed. They
# take 20 ms to allocate, so only large transfers create them.
_LARGE_STAGING_BYTES = 32 << 20
# Python handles Ctrl-C only between copies.
_IN_PLACE_SEGMENT_BYTES = 128 << 20
COPY_COUNTERS = ("uploads", "downloads", "bytes_uploaded", "bytes_downloaded")


@dataclass
class _StagingBuffer:
    allocation: Allocation
    data: Bytes
    batch: int = 0  # the last batch that uses it
    unflushed: int = 0  # bytes written to non-coherent memory and not yet flushed


def _is_read_in_place(block: Block, size: int) -> bool:
    """Uncached memory is so slow to read that a copy command wins for all but a few bytes."""
    allocation = block.chunk.allocation
    return allocation.is_cached or (size <= ALIGNMENT and allocation.mapped is not None)


def _mapped_bytes(block: Block, offset: int, size: int) -> Bytes:
    return np.frombuffer(block.chunk.allocation.mapped, np.uint8, size, block.offset + offset)


def _copy_in_place(block: Block, target: Bytes, source: Bytes) -> None:
    """Copy to or from the mapped bytes of a block."""
    if source.size <= _STAGING_BYTES:
        target[:] = source
        return
    with parallel_copier(source.size, block.owner_ref()) as copy:
        for start in range(0, source.size, _IN_PLACE_SEGMENT_BYTES):
            segment = slice(start, start + _IN_PLACE_SEGMENT_BYTES)
            copy(target[segment], source[segment])


class Transfers:
    """Call every method with the stream's lock held."""

    def __init__(self, pool: Pool, stream: Stream, device_errors: ErrorLog) -> None:
        self._heap = pool.heap
        self._stream = stream
        self._device_errors = device_errors
        self.max_read_bytes = min(
            _STAGING_BYTES, pool.heap.max_buffer_bytes
        )  # the bytes of a small staging buffer
        self._region = api.new("VkBufferCopy")  # (source offset, destination offset, size)
        # Allocate these now, so that results can still be read when memory has run out.
        self._staging = [self._new_staging(self.max_read_bytes) for _ in range(2)]
        self._large_staging: list[_StagingBuffer] = []
        # For `vk.stats`. Callers count, since one copy of a tensor may be many transfers, or none.
        self.counts = dict.fromkeys(COPY_COUNTERS, 0)

    def update(self, block: Block, data: Any, size: int) -> None:
        """Write inline with vkCmdUpdateBuffer. `size` is a multiple of 4, up to `_INLINE_BYTES`."""
        commands = self._stream.access((), (block,))
        api.vkCmdUpdateBuffer(commands, block.chunk.allocation.buffer, block.offset, size, data)
        self._stream.add_cost(size)

    def upload(self, block: Block, data: Bytes) -> None:
        """Fill the start of a block. The caller may change `data` as soon as this returns."""
        if self._is_written_in_place(block, data.size):
            if data.size > _INLINE_BYTES:
                self._stream.submit()  # so that the device works while the host copies
            self._stream.batches.wait(self._stream.last_batch(block))
            block.page_version = block.page = None  # a host write does not change `write_epoch`
            _copy_in_place(block, _mapped_bytes(block, 0, data.size), data)
            return
        if 0 < data.size <= _INLINE_BYTES:
            padded = data.tobytes() + bytes(-data.size % 4)
            self.update(block, padded, len(padded))
            return
        buffers = self._staging_for(data.size)
        segment_bytes = buffers[0].data.size
        with parallel_copier(data.size) as copy:
            for start in range(0, data.size, segment_bytes):
                self._upload_segment(
                    buffers, block, start, data[start : start + segment_bytes], copy
                )

    def _is_written_in_place(self, block: Block, size: int) -> bool:
        """Whether the host should write a block itself.

        The device may still be working on the block for its last owner. A copy command then saves
        waiting, unless the data overflows the staging buffers, which would wait even longer.
        """
        if not self._heap.is_unified or block.chunk.allocation.mapped is None:
            return False
        is_idle = self._stream.batches.has_completed(self._stream.last_batch(block))
        return is_idle or size > len(self._staging) * self.max_read_bytes

    def read(self, block: Block, offset: int, size: int) -> tuple[Any, int]:
        """Read up to `max_read_bytes` bytes of a block, after all earlier writes.

        Raises device errors. Returns a buffer and the offset of those bytes in it, which are valid
        until the next transfer or command. Each load from the buffer may have to cross a bus.
        """
        if _is_read_in_place(block, size):
            result = block.chunk.allocation.mapped, block.offset + offset
        elif size:
            result = self._copy_to_staging(self._staging, block, offset, size).allocation.mapped, 0
        else:
            result = b"", 0
        self._stream.finish()
        self._device_errors.raise_any()
        return result

    def cache_page_on_reread(self, block: Block, offset: int) -> tuple[bytes, int] | None:
        """On the second read of an unchanged block, download and cache the page around `offset`.

        Returns the page and the offset in it, or `None` on the first read. Loops often read
        neighbouring elements, and waiting for the device costs more than copying a page.
        """
        # Each further write to a block needs a barrier, so the epoch (barrier count) of the last
        # write identifies its contents. Secondary command buffers write without updating it.
        version = block.write_epoch, self._stream.secondary_count
        start = offset - offset % _PAGE_BYTES
        if block.page_version != version:
            block.page_version, block.page = version, None
            return None
        length = min(_PAGE_BYTES, block.bin.size - start)
        buffer, at = self.read(block, start, length)
        block.page = start, bytes(buffer[at : at + length])
        return block.page[1], offset - start

    def cached_page(self, block: Block, offset: int) -> tuple[bytes, int] | None:
        """The cached page and the offset in it, if the page is current and contains `offset`."""
        if block.page is None or block.page_version != (
            block.write_epoch,
            self._stream.secondary_count,
        ):
            return None
        start, page = block.page
        return (page, offset - start) if 0 <= offset - start < len(page) else None

    def download(self, block: Block, offset: int, data: Bytes) -> None:
        """Fill `data` from a block, overlapping device and host copies. Raises device errors."""
        if _is_read_in_place(block, data.size):
            self._stream.finish()
            self._device_errors.raise_any()
            _copy_in_place(block, data, _mapped_bytes(block, offset, data.size))
            return
        in_flight: list[tuple[_StagingBuffer, Bytes]] = []
        buffers = self._staging_for(data.size)
        segment_bytes = buffers[0].data.size
        with parallel_copier(data.size) as copy:
            for start in range(0, data.size, segment_bytes):
                segment = data[start : start + segment_bytes]
                in_flight.append(
                    (self._copy_to_staging(buffers, block, offset + start, segment.size), segment)
                )
                self._stream.submit()
                if len(in_flight) == len(buffers):
                    self._copy_from_staging(*in_flight.pop(0), copy)
            for each in in_flight:
                self._copy_from_staging(*each, copy)
        self._device_errors.raise_any()

    def _new_staging(self, size: int) -> _StagingBuffer:
        allocation = self._heap.staging(size)
        return _StagingBuffer(allocation, np.frombuffer(allocation.mapped, np.uint8))

    def _staging_for(self, size: int) -> list[_StagingBuffer]:
        """The large staging buffers if `size` fills both and memory allows, else the small ones."""
        if size >= 2 * _LARGE_STAGING_BYTES:
            with contextlib.suppress(OutOfMemoryError):
                while len(self._large_staging) < 2:
                    self._large_staging.append(self._new_staging(_LARGE_STAGING_BYTES))
                return self._large_staging
        return self._staging

    def _next_staging(self, buffers: list[_StagingBuffer]) -> _StagingBuffer:
        """Wait for the older staging buffer, and reserve it for the batch being recorded."""
        buffers.reverse()  # the two alternate; `buffers[0]` is the one in use
        staging = buffers[0]
        if staging.batch > self._stream.batches.submissions:  # its last use was interrupted
            staging.batch = self._stream.submit()
        self._stream.batches.wait(staging.batch)
        staging.batch = self._stream.batches.submissions + 1
        return staging

    def _upload_segment(
        self, buffers: list[_StagingBuffer], block: Block, offset: int, segment: Bytes, copy: Copy
    ) -> None:
        staging = self._next_staging(buffers)
        copy(staging.data[: segment.size], segment)
        commands = self._stream.access((), (block,))
        self._region[0] = (0, block.offset + offset, segment.size)
        api.vkCmdCopyBuffer(
            commands, staging.allocation.buffer, block.chunk.allocation.buffer, 1, self._region
        )
        self._stream.submit()

    def _copy_to_staging(
        self, buffers: list[_StagingBuffer], block: Block, offset: int, size: int
    ) -> _StagingBuffer:
        staging = self._next_staging(buffers)
        commands = self._stream.access((block,), ())
        self._region[0] = (block.offset + offset, 0, size)
        api.vkCmdCopyBuffer(
            commands, block.chunk.allocation.buffer, staging.allocation.buffer, 1, self._region
        )
        return staging

    def _copy_from_staging(self, staging: _StagingBuffer, segment: Bytes, copy: Copy) -> None:
        self._stream.batches.wait(staging.batch)
        copy(segment, staging.data[: segment.size])


class NonCoherentTransfers(Transfers):
    """For staging memory that needs explicit flushes, as on many phones and small boards."""

    def read(self, block: Block, offset: int, size: int) -> tuple[Any, int]:
        result = super().read(block, offset, size)
        if not _is_read_in_place(block, size) and size:
            self._heap.invalidate(self._staging[0].allocation, size)
        return result

    def _flush(self, staging: _StagingBuffer) -> None:
        if staging.unflushed:
            self._heap.flush(staging.allocation, staging.unflushed)
            staging.unflushed = 0

    def _next_staging(self, buffers: list[_StagingBuffer]) -> _StagingBuffer:
        staging = super()._next_staging(buffers)
        # Dirty cache lines from an interrupted upload could later overwrite what the device writes.
        self._flush(staging)
        return staging

    def _upload_segment(
        self, buffers: list[_StagingBuffer], block: Block, offset: int, segment: Bytes, copy: Copy
    ) -> None:
        def copy_and_flush(target: Bytes, source: Bytes) -> None:
            buffers[0].unflushed = source.size
            copy(target, source)
            self._flush(buffers[0])

        super()._upload_segment(buffers, block, offset, segment, copy_and_flush)

    def _copy_from_staging(self, staging: _StagingBuffer, segment: Bytes, copy: Copy) -> None:
        self._stream.batches.wait(staging.batch)
        self._heap.invalidate(staging.allocation, segment.size)
        super()._copy_from_staging(staging, segment, copy)
