"""Dispatches that are recorded once, in a secondary command buffer, and run many times."""

from collections.abc import Sequence as Many

from vkarray._runtime.batches import command_buffers, command_pool
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.block import Block
from vkarray._runtime.encoder import Command, Encoder
from vkarray._runtime.stream import Stream


class Sequences:
    """The command buffers of one device's sequences. Call with the stream's lock held."""

    def __init__(self, device: Handle, family: int, stream: Stream) -> None:
        self.stream = stream
        self.idle: list[tuple[Handle, int]] = []  # each with the last batch that ran it
        self._device = device
        self._pool = command_pool(device, family)

    def take(self) -> Handle:
        """A pointer to a command buffer that no batch is using."""
        if self.idle:
            pointer, batch = self.idle[0]
            batches = self.stream.batches
            if batch > batches.submissions:
                self.stream.submit()
            batches.wait(min(batch, batches.submissions))
            batches.call("vkResetCommandBuffer", pointer[0], 0)  # its owner may never have ended it
            del self.idle[0]
            return pointer
        return command_buffers(self._device, self._pool, api.VK_COMMAND_BUFFER_LEVEL_SECONDARY, 1)


class Sequence(Encoder):
    """Add dispatches, `end` it, then `run` it. Its owner keeps the blocks that it uses."""

    def __init__(self, sequences: Sequences) -> None:
        self._stream = stream = sequences.stream
        super().__init__(stream._describe, stream._between)
        self._idle = sequences.idle
        self._batch = 0
        self._read: set[Block] = set()  # since the last barrier
        self._written: set[Block] = set()
        self._pipelines: set[object] = set()  # which must outlive the plans that they came from
        self._pointer = sequences.take()
        info = api.new(
            "VkCommandBufferBeginInfo",
            flags=api.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
            pInheritanceInfo=api.new("VkCommandBufferInheritanceInfo"),
        )
        stream.batches.call("vkBeginCommandBuffer", self._pointer[0], info)

    def __del__(self) -> None:
        if hasattr(self, "_pointer"):
            self._idle.append((self._pointer, self._batch))

    def access(self, reads: Many[Block], writes: Many[Block]) -> Handle:
        hazard = not (self._written.isdisjoint([*reads, *writes]) and self._read.isdisjoint(writes))
        if hazard:
            self._depend(self._pointer[0], self._between)
            self._read, self._written = set(), set()
        self._read.update(reads)
        self._written.update(writes)
        return self._pointer[0]

    def dispatch(self, command: Command, reads: Many[Block], writes: Many[Block]) -> None:
        self._pipelines.add(command.owner)
        super().dispatch(command, reads, writes)

    def end(self) -> None:
        # In here, Ctrl-C cannot part it from the dispatches, whose hazards the stream never sees.
        self._depend(self._pointer[0], self._between)
        self._stream.batches.call("vkEndCommandBuffer", self._pointer[0])

    def run(self) -> None:
        self._batch = self._stream.batches.submissions + 1
        self._stream.execute(self._pointer, self.dispatches, self.cost)
