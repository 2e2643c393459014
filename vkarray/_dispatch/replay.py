"""A recording, made ready to run again on other arguments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vkarray._dispatch.launch import unrolled
from vkarray._dispatch.queue.value import Slot
from vkarray._dispatch.recording import Place, Recorder, Step
from vkarray._runtime import profiling
from vkarray._runtime.block import Block
from vkarray._runtime.sequence import Sequence as Prerecorded
from vkarray._runtime.stream import MOST_COST
from vkarray._storage.cell import Cell, owner_of

# Fewer launches than this are as quick to record again.
_LEAST_RUN = 3


class _Holder:
    """Stands for a cell, without owning its block."""

    __slots__ = ("block",)

    def __init__(self, block: Block | None) -> None:
        self.block = block


class Replay:
    """Runs of launches that touch only the same memory each time are recorded once. Those that
    touch an argument or a result are recorded at each replay. Call with the stream's lock held.
    """

    def __init__(
        self, recorder: Recorder, origins: Sequence[int], results: Sequence[Block]
    ) -> None:
        """`origins` has the offset in each argument's block from which its tensors are counted.

        The other inner blocks must all be free.
        """
        self._context = recorder.queue.context
        self._owned: list[Cell] = []
        for block in recorder.inner.difference(results):
            block.bin.free.remove(block)
            self._owned.append(owner_of(block))
        self._holders = [_Holder(None) for _ in (*recorder.arguments, *results)]
        self._varying = dict(zip((*recorder.arguments, *results), self._holders, strict=True))
        self._origins = dict(zip(recorder.arguments, enumerate(origins), strict=True))
        self._shifts: list[tuple[Slot, int, int]] = []
        self._actions: list[Callable[[], None]] = []
        run: list[partial[None]] = []
        for step in recorder.steps:
            slots = self._slots(step)
            for launch in unrolled(step.launches):
                used = (step.slots[slot].block for slot in launch.tensors)
                action = partial(launch.record, slots)
                if launch.self_contained and self._varying.keys().isdisjoint(used):
                    run.append(action)
                else:
                    self._actions += [*self._prerecorded(run), action]
                    run = []
        self._actions += self._prerecorded(run)
        if any(launch.may_fault for step in recorder.steps for launch in unrolled(step.launches)):
            self._actions.insert(0, self._context.faults.expect)

    def _slots(self, step: Step) -> list[Any]:
        slots = list(step.slots)
        for at, place in enumerate(slots):
            if type(place) is Place:
                holder = self._varying.get(place.block) or _Holder(place.block)
                slots[at] = Slot(holder, place.offset)
                if place.block in self._origins:
                    argument, origin = self._origins[place.block]
                    self._shifts.append((slots[at], argument, place.offset - origin))
        return slots

    def _prerecorded(self, run: Sequence["partial[None]"]) -> Sequence[Callable[[], None]]:
        if len(run) < _LEAST_RUN:
            return run
        sequences = [Prerecorded(self._context.sequences)]
        for action in run:
            if sequences[-1].cost >= MOST_COST:  # a submission cannot end inside one
                sequences.append(Prerecorded(self._context.sequences))
            action(sequences[-1].dispatch)
        for sequence in sequences:
            sequence.end()
        return [sequence.run for sequence in sequences]

    def run(self, name: str, cells: Sequence[Cell], origins: Sequence[int]) -> None:
        """Replay on the cells of the arguments and then of the results."""
        for holder, cell in zip(self._holders, cells, strict=True):
            holder.block = cell.block
        for slot, argument, shift in self._shifts:
            slot._offset = origins[argument] + shift
        if profiling.active.get():
            with profiling.timed(self._context.stream, name, "capture", ()):
                self._act()
        else:
            self._act()

    def _act(self) -> None:
        for action in self._actions:
            action()
