"""A finished plan: what runs at each call with its signature."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from vkarray._core import counters
from vkarray._core.errors import OutOfMemoryError
from vkarray._dispatch import glsl, recording
from vkarray._dispatch.expression import Description, nodes
from vkarray._dispatch.launch import Launch, Loop
from vkarray._dispatch.operands import Scalar
from vkarray._dispatch.queue.queue import queue_of
from vkarray._dispatch.upward import Tensors
from vkarray._runtime import profiling
from vkarray._runtime.stream import REENTERED
from vkarray._storage.cell import Cell, Stored
from vkarray._storage.layout import Layout

if TYPE_CHECKING:
    from vkarray._dispatch.plan import Plan

# From this many elements on, merging a chain is worth a compile the first time that it is seen.
_LARGE = 1 << 16
# A smaller result waits once this many of its plan's results went on to commands that could merge.
_FEEDS = 4
_LONGEST_PAUSE = 16

_new = object.__new__
_profiles = profiling.active.get
_recorder = recording.current


class MovedError(Exception):
    """Another thread moved a texture to a Buffer between a call's look-up and its run."""


class SealedPlan:
    """Made by `Plan.seal`. A call's slots are its arguments, its results, then the temporaries."""

    def __init__(
        self, draft: "Plan", returned: int | slice, description: Description | None
    ) -> None:
        """A call returns the slots `returned`. A plan with a `description` can merge."""
        self.draft = draft
        self.name = draft.name
        self.has_target = draft.has_target
        self.queue = queue_of(draft.device)
        self.launches: list[Launch | Loop] = []
        self.written_arguments = [slot for slot in draft.written if slot < len(draft.arguments)]
        self._built = False
        self._stream = self.queue.context.stream
        self._returned = returned
        self._conversions = draft.conversions
        self._allocations = [(each, each.bin.free, each.bin.turn) for each in draft.allocations]
        layouts = {n: each for n, each in enumerate(draft.arguments) if isinstance(each, Layout)}
        self._textures = [slot for slot, layout in layouts.items() if layout.extents]

        self.description: Any = description
        self.tensors: list[int] = []  # the slots of its operands, if it can merge
        self.numbers: list[tuple[int, Callable[[Any], bytes]]] = []  # with their range checks
        self.large = False
        self._feeds = 0.0
        self._pause = 1
        self._maker: SealedPlan | None = None
        if description:
            self.tensors = [slot for slot in layouts if slot != description.out.slot]
            scalars = [x for x in nodes(description.value) if isinstance(x, Scalar)]
            self.numbers = [
                (x.slot, glsl.encoder(draft.op, x.dtype))
                for x in scalars
                # A Python float has no range to check: at worst it becomes an infinity.
                if not (draft.arguments[x.slot] is float and x.dtype.kind == "f")
            ]
            self.large = math.prod(description.shape) >= _LARGE
            if not description.reduces:
                self._maker = self
                self._feeds = math.inf if self.large else 0

        if not (self.large or _recorder()):  # else it may well never run alone
            with contextlib.suppress(OutOfMemoryError):  # `execute` can make room, and try again
                self._build()

    def _build(self) -> None:
        self.launches = self.draft.build()
        self._built = True

    def waited_in_vain(self) -> None:
        """Let the next small calls run at once, for a while that grows each time."""
        if not self.large:
            self._feeds = _FEEDS - self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def run(self, args: Sequence[Any]) -> Any:
        """Make a call: now, or by leaving it with the queue."""
        queue, stream = self.queue, self._stream
        with stream.lock:  # `Stream.alone`, written out to save its call
            busy = stream.busy
            if busy is not None and not (args and isinstance(busy, Stored) and args[0] is busy):
                raise RuntimeError(REENTERED)
            try:
                stream.busy = True
                if self._textures:
                    for slot in self._textures:
                        if args[slot]._layout.extents is None:
                            raise MovedError
                if recorder := _recorder():
                    recorder.called(queue, args)
                if self.tensors:
                    waits = self._feeds >= _FEEDS or recorder
                    for slot in self.tensors:
                        cell = args[slot]._cell
                        if cell.maker is not None:
                            cell.maker._feeds += 1
                            cell.maker = None
                        if cell.block is None:
                            waits = True
                    if waits and queue.merges and (result := queue.offer(self, args)) is not None:
                        return result
                if queue.waiting or queue.write:
                    queue.settle(args, self.written_arguments)
                return self.execute([*args])
            finally:
                stream.busy = busy

    def execute(self, slots: list[Any]) -> Any:
        """Allocate the further slots and record. Call with the lock held, on stored operands."""
        if not self._built:
            self.queue.context.pool.retrying(self._build)
        for layout, free, turn in self._allocations:
            tensor = _new(Tensors.cls)
            tensor._layout = layout
            tensor._offset = 0
            tensor._cell = cell = Cell()
            cell.value = None
            cell.maker = self._maker
            cell.block = free.pop(turn) if free else self.queue.grow(layout.bin)
            slots.append(tensor)
        if _profiles():
            with profiling.timed(self._stream, self.name, self.draft.key.value, self.draft.merged):
                for launch in self.launches:
                    launch.record(slots)
        else:
            for launch in self.launches:
                launch.record(slots)
        if recorder := _recorder():  # only now, since a function may go on after an error
            recorder.ran(self, slots, len(self.draft.arguments))
        if self._conversions:
            counters.count("conversions", self._conversions)
        return slots[self._returned]
