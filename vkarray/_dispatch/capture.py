"""One signature of a captured function: recording it, and giving a replay's results their form."""

import contextlib
import gc
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from vkarray._core.errors import OutOfMemoryError
from vkarray._dispatch import recording
from vkarray._dispatch.direct import nested_map
from vkarray._dispatch.queue.queue import Queue, tensor_in
from vkarray._dispatch.queue.value import Value
from vkarray._dispatch.recording import Recorder
from vkarray._dispatch.replay import Replay
from vkarray._runtime.block import Bin, Block
from vkarray._storage.cell import Cell, Stored
from vkarray._storage.layout import Layout


class _Result:
    """A returned tensor: a view of an argument's cell or of a new one, numbered in that order."""

    def __init__(self, cell: int, offset: int, layout: Layout) -> None:
        self.cell, self.offset, self.layout = cell, offset, layout


class _Fresh(NamedTuple):
    """A new cell in the result, held so as to tell whether the function kept it as well."""

    cell: "weakref.ref[Cell]"
    value: Value


class _Twin(Cell):
    """A second cell for an argument's value. Its end is not the argument's."""

    __slots__ = ("original",)

    def __init__(self, original: Cell, value: Value) -> None:
        self.original, self.block, self.value, self.maker = original, original.block, value, None

    def __del__(self) -> None:
        pass


def cell_of(x: Stored) -> Cell:
    """One cell for all that share memory, even a stand-in that some function has kept."""
    cell = x._cell
    return cell.original if type(cell) is _Twin else cell


class Arguments(NamedTuple):
    """A call's tensors, and their distinct cells, each with the offset of its first tensor."""

    tensors: Sequence[Stored]
    cells: Sequence[Cell]
    origins: Sequence[int]


class Captured:
    """Call with the stream's lock held, and the queue flushed."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._alone = queue.context.stream.alone
        self._replay: Replay | None = None
        self._recorder = Recorder(queue, ())
        self._origins: Sequence[int] = ()
        self._returned: Any = None
        self._bins: list[Bin] = []  # where each new cell gets its block
        self.moved: set[int] = set()  # the tensors that the function moves to Buffers
        self.failures = 0

    def fits(self, given: Arguments) -> bool:
        """Whether the recording holds for these arguments."""
        recorder = self._recorder
        if self._replay is None or recorder.stale:
            return False
        for number, (then, cell) in enumerate(zip(recorder.arguments, given.cells, strict=True)):
            # The steps do not say by which of its names they reached it, so it cannot move.
            if then in recorder.aliased and (
                cell.block is not then or given.origins[number] != self._origins[number]
            ):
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
        return _rebuilt(self._returned, given, cells, {})

    def record(self, call: Callable[[dict[int, Stored]], Any], given: Arguments) -> Any:
        """Run `call` on stand-ins for the tensors, which it finds by their ids."""
        self._replay = self._returned = None
        try:
            return self._record(call, given)
        finally:
            self._recorder.steps.clear()
            if self._replay is None:
                self._recorder.outer.clear()

    def _record(self, call: Callable[[dict[int, Stored]], Any], given: Arguments) -> Any:
        textures = [n for n, x in enumerate(given.tensors) if x._layout.extents]
        returned, twins = self._run(call, given)
        self.moved = {n for n in textures if not given.tensors[n]._layout.extents}
        form, fresh, tensors = self._described(returned, given)
        del returned

        recorder = self._recorder
        blocks = [each.value.owner.block for each in fresh]

        def keeps_tensors() -> bool:
            cells = (*twins, *(each.cell for each in fresh))
            return any(cell() for cell in cells) or not _all_free(recorder.inner.difference(blocks))

        if not recorder.stale:
            if keeps_tensors():
                gc.collect()
            # A replay would not put this call's tensors wherever the function did.
            self.failures = self.failures + 1 if keeps_tensors() else 0
        if not (recorder.stale or self.failures):
            self._returned, self._origins = form, given.origins
            self._bins = [block.bin for block in blocks]
            # Arguments that it reaches by another name too must outlive it, as outer tensors do.
            recorder.outer |= {c.block: c for c in given.cells if c.block in recorder.aliased}
            # The function has run, so its result stands even if the next call must record again.
            with contextlib.suppress(OutOfMemoryError):
                self._replay = self._alone(Replay, recorder, given.origins, blocks)
        cells = [each.cell() or _cell_for(each.value) for each in fresh]
        self._queue.orphans.clear()  # the results are in use again
        return _rebuilt(form, given, [*given.cells, *cells], dict(tensors))

    def _run(
        self, call: Callable[[dict[int, Stored]], Any], given: Arguments
    ) -> tuple[Any, list["weakref.ref[Cell]"]]:
        """What the function returns, and the cells of the stand-ins."""
        twins = {cell: _Twin(cell, self._queue.value_of(cell)) for cell in given.cells}
        stand_ins = {
            id(x): tensor_in(twins[cell_of(x)], x._layout, x._offset) for x in given.tensors
        }
        self._recorder = recorder = Recorder(self._queue, list(twins.values()))
        for x in given.tensors:
            recorder.partners |= {id(x): stand_ins[id(x)], id(stand_ins[id(x)]): x}
        try:
            recording.active.set(recorder)  # in here, so that Ctrl-C cannot leave it set
            returned = call(stand_ins)
            try:
                self._alone(self._queue.flush)
            except OutOfMemoryError:  # its last commands go on waiting, as without a capture
                recorder.stale = True
            nested_map(lambda leaf: recorder.called(self._queue, [leaf]), returned)
        finally:
            recording.active.set(None)
            recorder.end()
        return returned, [weakref.ref(twin) for twin in twins.values()]

    def _described(
        self, returned: Any, given: Arguments
    ) -> tuple[Any, list[_Fresh], Mapping[_Result, Stored]]:
        """A result with `_Result`s for its tensors; its new cells; and its new tensors, weakly."""
        recorder = self._recorder
        numbers = {block: number for number, block in enumerate(recorder.arguments)}
        fresh: list[_Fresh] = []
        described: dict[int, _Result] = {}
        tensors: weakref.WeakValueDictionary[_Result, Stored] = weakref.WeakValueDictionary()

        def describe(leaf: Any) -> Any:
            block = leaf._cell.block if isinstance(leaf, Stored) else None
            if block in recorder.inner and block not in numbers:
                numbers[block] = len(numbers)
                fresh.append(_Fresh(weakref.ref(leaf._cell), self._queue.value_of(leaf._cell)))
            if block is None or block not in numbers:
                return leaf
            number = numbers[block]
            origin = 0 if block in recorder.inner else given.origins[number]
            result = _Result(number, leaf._offset - origin, leaf._layout)
            result = described.setdefault(id(leaf), result)
            if block in recorder.inner:
                tensors[result] = leaf
            return result

        return nested_map(describe, returned), fresh, tensors


def _cell_for(value: Value) -> Cell:
    cell = Cell()
    cell.block, cell.value, cell.maker = value.block, value, None
    return cell


def _rebuilt(
    form: Any, given: Arguments, cells: Sequence[Cell], made: dict[_Result, Stored]
) -> Any:
    """A result with tensors for its `_Result`s: those in `made`, else new ones."""
    origins = [*given.origins, *[0] * (len(cells) - len(given.cells))]

    def tensor(leaf: Any) -> Any:
        if type(leaf) is not _Result:
            return leaf
        if leaf not in made:
            made[leaf] = tensor_in(cells[leaf.cell], leaf.layout, origins[leaf.cell] + leaf.offset)
        return _original(made[leaf], given)

    return nested_map(tensor, form)


def _all_free(blocks: set[Block]) -> bool:
    return blocks <= {block for bin in {each.bin for each in blocks} for block in bin.free}


def _original(x: Stored, given: Arguments) -> Stored:
    """The argument that `x` is the same as, else `x`. A texture must have only one tensor."""
    same = (y for y in given.tensors if cell_of(y) is x._cell and y._layout is x._layout)
    return next((y for y in same if y._offset == x._offset), x)
