"""The log of what a captured function ran, by blocks of memory."""

import weakref
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from vkarray._dispatch.launch import Launch, Loop
from vkarray._runtime.block import Bin, Block
from vkarray._storage.cell import Cell, Stored

if TYPE_CHECKING:
    from vkarray._dispatch.queue.queue import Queue
    from vkarray._dispatch.sealed import SealedPlan

active: ContextVar["Recorder | None"] = ContextVar("vkarray.recorder", default=None)
current = active.get
# Not a WeakSet, which cannot be listed while a thread on another device adds to it.
_recorders: "set[weakref.ref[Recorder]]" = set()


class Place(NamedTuple):
    """Where a tensor was."""

    block: Block
    offset: int


class Step(NamedTuple):
    launches: Sequence[Launch | Loop]
    slots: Sequence[Any]  # a `Place` for each tensor


class Recorder:
    """Every block in the steps is an argument's, `outer` or `inner`."""

    def __init__(self, queue: "Queue", arguments: Sequence[Cell]) -> None:
        """Only the function has these cells, so any other with their blocks is another name."""
        self.queue = queue
        self.steps: list[Step] = []
        self.arguments: list[Block] = [cell.block for cell in arguments]
        self.inner: set[Block] = set()  # allocated by the function, maybe several times
        self.outer: dict[Block, Any] = {}  # each with its owner, which this keeps alive
        self.written: set[Block] = set()  # of the arguments' and the outer ones
        self.aliased: set[Block] = set()  # arguments that the function also reached otherwise
        self.stale = False
        self.partners: dict[int, Stored] = {}  # each argument's stand-in, and the reverse, by id
        self._cells = {cell.block: cell for cell in arguments}
        _recorders.add(weakref.ref(self, _recorders.discard))

    def end(self) -> None:
        self._cells.clear()
        self.partners.clear()

    def called(self, queue: "Queue", args: Sequence[Any]) -> None:
        if queue is not self.queue:
            raise ValueError(
                f"capture: the function uses {queue.device}, but a capture runs on one device, "
                f"that of its arguments or else the default: here {self.queue.device}"
            )
        for arg in args:
            if isinstance(arg, Stored) and self._cells.get(arg._cell.block) not in (
                None,
                arg._cell,
            ):
                self.aliased.add(arg._cell.block)

    def made(self, block: Block) -> None:
        self.inner.add(block)

    def unused_block(self, bin: Bin) -> Block:
        """A block for a constant. No step has used it, so replays will find it as it is."""
        for block in bin.free:
            if block not in self.inner:
                bin.free.remove(block)
                return block
        return self.queue.grow(bin)

    def ran(self, plan: "SealedPlan", slots: Sequence[Any], given: int) -> None:
        """Log a plan's launches. The slots after the first `given` are new."""
        self.inner.update(slot._cell.block for slot in slots[given:])
        logged = []
        for slot in slots:
            owner = getattr(slot, "_cell", None)
            logged.append(slot if owner is None else Place(owner.block, slot._offset))
            if owner and owner.block not in self.inner and owner.block not in self.arguments:
                self.outer.setdefault(owner.block, owner)
        blocks = (slots[slot]._cell.block for slot in plan.written_arguments)
        self.written.update(block for block in blocks if block not in self.inner)
        self.steps.append(Step(plan.launches, logged))


def relocate(x: Stored, like: Stored) -> None:
    """Give `x` the memory of `like`, where recordings made until now would not find it."""
    block, inside = x._cell.block, current()
    for recorder in filter(None, [each() for each in _recorders.copy()]):
        # While a function records, the steps that read `x` may still be waiting.
        moved_inside = recorder is inside and block not in recorder.inner
        if block is not None and (block in recorder.outer or moved_inside):
            recorder.stale = True
    for each in (x, inside.partners.get(id(x), x) if inside else x):
        each._cell, each._layout, each._offset = like._cell, like._layout, like._offset
