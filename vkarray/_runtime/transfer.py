"""Bytes between the host and a block, staged through host-cached memory."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from vkarray._runtime.binding import api
from vkarray._runtime.block import Block
from vkarray._runtime.faults import FaultLog
from vkarray._runtime.heap import Allocation
from vkarray._runtime.pool import Pool
from vkarray._runtime.stream import Stream

Bytes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]

# Vulkan's limit for data inside a command buffer, where it needs neither staging nor a submission.
_INLINE_BYTES = 65536
# The host fills or empties one stage while the device works on the other.
_STAGE_BYTES = 8 << 20


@dataclass
class _Stage:
    allocation: Allocation
    data: Bytes
    batch: int = 0  # the last that uses it


class Transfers:
    """Call every method with the stream's lock held."""

    def __init__(self, pool: Pool, stream: Stream, faults: FaultLog) -> None:
        self._stream = stream
        self._faults = faults
        self._step = min(_STAGE_BYTES, pool.heap.largest)
        self._region = api.new("VkBufferCopy")
        # Made now, so that results can still be read when memory has run out.
        allocations = [pool.heap.buffer(self._step, host=True) for _ in range(2)]
        self._stages = [_Stage(a, np.frombuffer(a.mapped, np.uint8)) for a in allocations]

    def update(self, block: Block, data: Any, size: int) -> None:
        """Write a multiple of four bytes, at most `_INLINE_BYTES`, from C memory."""
        commands = self._stream.access((), (block,))
        api.vkCmdUpdateBuffer(commands, block.chunk.allocation.buffer, block.offset, size, data)
        self._stream.spend(size)

    def upload(self, block: Block, data: Bytes) -> None:
        """Fill the start of a block. The caller may change `data` as soon as this returns."""
        if 0 < data.size <= _INLINE_BYTES:
            padded = data.tobytes() + bytes(-data.size % 4)
            self.update(block, padded, len(padded))
            return
        for start in range(0, data.size, self._step):
            piece = data[start : start + self._step]
            stage = self._next_stage()
            stage.data[: piece.size] = piece
            commands = self._stream.access((), (block,))
            self._copy(
                commands,
                stage.allocation,
                0,
                block.chunk.allocation,
                block.offset + start,
                piece.size,
            )
            stage.batch = self._stream.submit()

    def download(self, block: Block, offset: int, data: Bytes) -> None:
        """Fill `data` from a block, after every earlier write. Raises what kernels found."""
        arriving: tuple[_Stage, Bytes] | None = None
        for start in range(0, data.size, self._step):
            piece = data[start : start + self._step]
            stage = self._next_stage()
            # The stage may have been copied to or from in this epoch.
            self._stream.barrier()
            commands = self._stream.access((block,), ())
            self._copy(
                commands,
                block.chunk.allocation,
                block.offset + offset + start,
                stage.allocation,
                0,
                piece.size,
            )
            stage.batch = self._stream.submit()
            if arriving:
                self._receive(*arriving)
            arriving = stage, piece
        if arriving:
            self._receive(*arriving)
        else:
            self._stream.finish()
        self._faults.raise_any()

    def _next_stage(self) -> _Stage:
        self._stages.reverse()
        self._stream.wait(self._stages[0].batch)
        return self._stages[0]

    def _receive(self, stage: _Stage, piece: Bytes) -> None:
        self._stream.wait(stage.batch)
        piece[:] = stage.data[: piece.size]

    def _copy(
        self, commands: Any, source: Allocation, start: int, target: Allocation, at: int, size: int
    ) -> None:
        self._region[0] = (start, at, size)
        api.vkCmdCopyBuffer(commands, source.buffer, target.buffer, 1, self._region)
