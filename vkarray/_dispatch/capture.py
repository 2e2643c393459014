"""One signature of a captured function: recording it, and giving a replay's results their form."""

import gc
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from vkarray._dispatch import recording
from vkarray._dispatch.direct import nested_map
from vkarray._dispatch.queue.queue import Queue, tensor_in
from vkarray._dispatch.recording import Recorder
from vkarray._dispatch.replay import Replay
from vkarray._runtime.block import Bin, Block
from vkarray._storage.cell import Cell, Stored
from vkarray._storage.layout import Layout


class _Result:
    """A returned tensor: a view of an argument's cell or of a new one, numbered in that order."""

    def __init__(self, cell: int, offset: int, layout: Layout) -> None:
        self.cell, self.offset, self.layout = cell, offset, layout


class _Twin(Cell):
    """A second cell for an argument's value. Its end is not the argument's."""

    __slots__ = ()

    def __del__(self) -> None:
        pass


class Arguments(NamedTuple):
    """A call's tensors, and their distinct cells, each with the offset of its first tensor."""

    tensors: Sequence[Stored]
    cells: Sequence[Cell]
    origins: Sequence[int]


class Captured:
    """Call with the stream's lock held, and the queue flushed."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._replay: Replay | None = None
        self._recorder = Recorder(queue, ())
        self._returned: Any = None
        self._bins: list[Bin] = []  # where each new cell gets its block
        self.moved: set[int] = set()  # the tensors that the function moves to Buffers
        self.failures = 0

    def fits(self, given: Arguments) -> bool:
        """Whether the recording holds for these arguments."""
        recorder = self._recorder
        if self._replay is None or recorder.stale:
            return False
        for then, cell in zip(recorder.arguments, given.cells, strict=True):
            if then in recorder.aliased and cell.block is not then:
                return False
            # Merged kernels assume that what they write is nothing else that they read.
            newly_aliased = then not in recorder.aliased and cell.block in recorder.outer
            if newly_aliased and not recorder.written.isdisjoint((then, cell.block)):
                return False
        return True

    def replay(self, name: str, given: Arguments) -> Any:
        assert self._replay is not None
        cells = list(given.cells)
        for bin in self._bins:
            cells.append(self._queue.cell_from(bin))
        self._replay.run(name, cells, given.origins)
        origins = [*given.origins, *[0] * len(self._bins)]
        made: dict[_Result, Stored] = {}

        def rebuilt(leaf: Any) -> Any:
            if type(leaf) is not _Result:
                return leaf
            if leaf not in made:
                offset = origins[leaf.cell] + leaf.offset
                made[leaf] = tensor_in(cells[leaf.cell], leaf.layout, offset)
            return _original(made[leaf], given)

        return nested_map(rebuilt, self._returned)

    def record(self, call: Callable[[dict[int, Stored]], Any], given: Arguments) -> Any:
        """Run `call` on stand-ins for the tensors, which it finds by their ids."""
        self._replay = self._returned = None
        twins = {id(cell): self._twin(cell) for cell in given.cells}
        stand_ins = {
            id(x): tensor_in(twins[id(x._cell)], x._layout, x._offset) for x in given.tensors
        }
        self._recorder = recorder = Recorder(self._queue, given.cells)
        for x in given.tensors:
            recorder.partners |= {id(x): stand_ins[id(x)], id(stand_ins[id(x)]): x}
        extents = [x._layout.extents for x in given.tensors]
        token = recording.active.set(recorder)
        try:
            returned = call(stand_ins)
            self._queue.flush()
            nested_map(lambda leaf: recorder.called(self._queue, [leaf]), returned)
        finally:
            recording.active.reset(token)
            recorder.end()
        self.moved = {n for n, x in enumerate(given.tensors) if x._layout.extents != extents[n]}
        if not recorder.stale:
            self._keep(returned, given)
        originals = {id(twins[id(cell)]): cell for cell in given.cells}

        def restored(leaf: Any) -> Any:
            if isinstance(leaf, Stored) and id(leaf._cell) in originals:
                leaf._cell = originals[id(leaf._cell)]
            return _original(leaf, given) if isinstance(leaf, Stored) else leaf

        return nested_map(restored, returned)

    def _twin(self, cell: Cell) -> Cell:
        twin = _Twin()
        twin.block, twin.value, twin.maker = cell.block, self._queue.value_of(cell), None
        return twin

    def _keep(self, returned: Any, given: Arguments) -> None:
        recorder = self._recorder
        fresh: list[Block] = []
        described: dict[int, _Result] = {}

        def describe(leaf: Any) -> Any:
            block = leaf._cell.block if isinstance(leaf, Stored) else None
            if block in recorder.arguments:
                number = recorder.arguments.index(block)
                result = _Result(number, leaf._offset - given.origins[number], leaf._layout)
            elif block in recorder.inner:
                fresh.extend({block}.difference(fresh))
                result = _Result(len(given.cells) + fresh.index(block), leaf._offset, leaf._layout)
            else:
                return leaf
            return described.setdefault(id(leaf), result)

        form = nested_map(describe, returned)
        temporaries = recorder.inner.difference(fresh)
        if not _all_free(temporaries):
            gc.collect()
        if not _all_free(temporaries):  # the function kept one, which a replay would not do
            self.failures += 1
            return
        self._replay = Replay(recorder, given.origins, fresh)
        self._returned, self._bins = form, [block.bin for block in fresh]
        # Arguments that it reaches by another name too must outlive it, as outer tensors do.
        recorder.outer |= {c.block: c for c in given.cells if c.block in recorder.aliased}
        recorder.steps.clear()
        self.failures = 0


def _all_free(blocks: set[Block]) -> bool:
    return blocks <= {block for bin in {each.bin for each in blocks} for block in bin.free}


def _original(x: Stored, given: Arguments) -> Stored:
    """The argument that `x` is the same as, else `x`. A texture must have only one tensor."""
    same = (y for y in given.tensors if y._cell is x._cell and y._layout is x._layout)
    return next((y for y in same if y._offset == x._offset), x)
