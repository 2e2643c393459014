"""A device's waiting commands, and the moments at which they must run."""

import operator
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vkarray._core import settings
from vkarray._core.errors import OutOfMemoryError
from vkarray._dispatch import recording
from vkarray._dispatch.queue import evaluation
from vkarray._dispatch.queue.graph import Graph
from vkarray._dispatch.queue.value import Use, Value, serials
from vkarray._dispatch.upward import Tensors
from vkarray._runtime import profiling
from vkarray._runtime.block import Bin, Block
from vkarray._runtime.device import Device, context
from vkarray._storage.cell import Cell, Stored, owner_of
from vkarray._storage.layout import Layout

if TYPE_CHECKING:
    from vkarray._dispatch.sealed import SealedPlan

# The commands and stored operands behind one result, and the results of one kernel.
_MOST_MEMBERS = 160
_MOST_RESULTS = 8
# The variables of a loop reach that limit together, each with a few commands of its own.
_MOST_SHARED = _MOST_MEMBERS + 40
# Each write looks through the waiting values.
_MOST_WAITING = 64
# Large blocks that only waiting commands keep in use.
_MOST_ORPHANS = 3

_new = object.__new__
_reference = weakref.ref
_profiles = profiling.active.get
_serial = operator.attrgetter("serial")


class Queue:
    """Call every method from inside `Stream.alone`.

    A result waits in its cell until something needs it in memory. The latest write waits too, so
    that in `x += 2 * x` the product is gone before the choice of whether to store it.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.merges = settings.switch("VKARRAY_FUSE", default=True)
        self.waiting: set[Any] = set()  # weak references to cells
        self.write: tuple[Value, Use] | None = None
        self.context = context(device)
        self._forget = self.waiting.discard
        self.orphans: list[weakref.ref[Value]] = []
        # Under a profile, results that nothing has read, which would else be dropped unmeasured.
        self._profiled: dict[Value, Cell] = {}
        self._relieving = False
        self._largest = 0  # in bytes, of the results that wait

    def allocate(self, layout: Layout) -> Any:
        """A tensor that holds anything."""
        tensor = tensor_in(self.cell_from(layout.bin), layout)
        if recorder := recording.current():
            recorder.made(tensor._cell.block)
        return tensor

    def allocate_constant(self, layout: Layout, recorder: recording.Recorder) -> Any:
        recorder.called(self, ())
        return tensor_in(owner_of(recorder.unused_block(layout.bin)), layout)

    def cell_from(self, bin: Bin) -> Cell:
        return owner_of(bin.free.pop(bin.turn) if bin.free else self.grow(bin))

    def grow(self, bin: Bin) -> Block:
        try:
            return self.context.pool.grow(bin)
        except OutOfMemoryError:
            if self._relieving or not self._release_orphans(0):
                raise
        return self.context.pool.take(bin)

    def offer(self, plan: "SealedPlan", args: Sequence[Any]) -> Any:
        """Take a call of a described plan. Returns its result, or `None` to decline it."""
        for slot, encode in plan.numbers:
            encode(args[slot])  # raises for one that is out of range
        if len(self.orphans) > _MOST_ORPHANS and self._release_orphans(_MOST_ORPHANS):
            self._finish_write()  # which may read some of them too
        if len(self.waiting) >= _MOST_WAITING:
            self._store(self._live()[: _MOST_WAITING // 2])
        if plan.has_target:
            return self._offer_write(plan, args[:-1], args[-1])
        if self.write is not None:
            self._finish_write_to(args)
        described = plan.description
        if described.reduces:
            return evaluation.consume(self._command(plan, args))
        if plan.large and not self._has_room(described.out.layout):
            self.flush()
            return None
        tensor = _new(Tensors.cls)
        tensor._layout = described.out.layout
        tensor._offset = 0
        tensor._cell = cell = Cell()
        cell.block = None
        cell.maker = plan
        cell.value = value = self._command(plan, args)
        value.cell = reference = _reference(cell, self._forget)
        self.waiting.add(reference)
        if _profiles():
            self._profiled[value] = cell
        return tensor

    def _offer_write(self, plan: "SealedPlan", args: Sequence[Any], target: Stored) -> Stored:
        cell = target._cell
        old = cell.value
        if cell.block is None and target._layout is old.plan.description.out.layout:
            # All of a waiting value is replaced, so the cell simply gets another.
            if self.write is not None:
                self._finish_write_to(args)
            value = self._command(plan, args)
            if cell.block is None:
                # In one step, so that Ctrl-C finds the cell among the waiting, with either value.
                cell.value, value.cell, old.cell = value, old.cell, None
                if self._profiled.pop(old, None) or _profiles():
                    self._profiled[value] = cell
                return target
        earlier = self._write_to_continue(args, target)
        if earlier is None:
            self._finish_write()
            self._store_cells([target])
        value = self._command(plan, args, None if earlier is None else (cell, earlier))
        self.write = value, (self.value_of(cell), target._offset, target._layout)
        return target

    def _write_to_continue(self, args: Sequence[Any], target: Stored) -> Value | None:
        """The waiting write, if this one replaces it and reads nothing else of that memory."""
        if self.write is None or target._offset or not target._layout.dense:
            return None
        value, place = self.write
        tensors = [x for x in args if isinstance(x, Stored)]
        if place != (target._cell.value, 0, target._layout):
            return None
        size = len(value.members) + sum(len(self.value_of(x._cell).members) for x in tensors)
        others = (
            x._cell is not target._cell or x._offset or x._layout is not target._layout
            for x in tensors
            if x._cell.value is place[0]
        )
        if any(others):
            return None
        if size < _MOST_MEMBERS:
            return value
        self._store_readers(Graph([value]).values)  # as when a result's chain is cut
        return None

    def value_of(self, cell: Cell) -> Value:
        """From its first use by a waiting command, a cell's block belongs to its value."""
        if cell.value is None:
            stored = Value()
            stored.serial = next(serials)
            owner = owner_of(None)
            stored.hold(owner, self.orphans)
            # In this order, Ctrl-C can lose the block but never return it twice.
            stored.block, cell.value, owner.block = cell.block, stored, cell.block
        value: Value = cell.value
        return value

    def _command(
        self, plan: "SealedPlan", args: Sequence[Any], instead: tuple[Cell, Value] | None = None
    ) -> Value:
        value = Value()
        value.plan = plan
        value.block = value.cell = None
        value.evaluations = 0
        value.serial = serial = next(serials)
        value.members = members = {serial}
        value.args = uses = [*args]
        for slot in plan.tensors:
            tensor = args[slot]
            cell = tensor._cell
            source = cell.value or self.value_of(cell)
            if instead is not None and cell is instead[0]:
                source = instead[1]
            uses[slot] = (source, tensor._offset, tensor._layout)
            members |= source.members
        if len(members) > _MOST_MEMBERS:
            self._shorten(value)
        if self._profiled:
            for source in value.sources():
                self._profiled.pop(source, None)
        return value

    def _shorten(self, value: Value) -> None:
        """Make a command small enough for one kernel, by storing what it reads.

        All else that can be read and shares that work is stored too, or it would do it again.
        """
        graph = Graph([value])
        if len(graph.values) + len(graph.uses) > _MOST_MEMBERS:
            self._store_readers(graph.values)
            graph = Graph([value])
        value.members = {each.serial for each in (*graph.values, *(use[0] for use in graph.uses))}

    def _has_room(self, layout: Layout) -> bool:
        """Running out of memory should be an error of the call, not of some later one."""
        pool, count, size = self.context.pool, len(self.waiting) + 1, layout.bin.size
        if size > self._largest or count == 1:
            self._largest = size
        room = 0.9 * pool.heap.size - pool.reserved
        if count + 1 >= pool.heap.allocations_left:
            return False
        if count * self._largest <= room:
            return True
        return size + sum(x.plan.description.out.layout.bin.size for x in self._live()) <= room

    def settle(self, args: Sequence[Any], written: Sequence[int] = ()) -> None:
        """Make ready for a command that reads `args` from memory, and writes some of them."""
        if self.write is not None:
            self._finish_write()
        self._store_cells(args)
        for slot in written:
            if args[slot]._cell.value is not None:
                self._store_readers([args[slot]._cell.value])

    def flush(self) -> None:
        """Record every command whose result can still be read."""
        if self.write is not None:
            self._finish_write()
        if self.waiting:
            self._store(self._live())
        self._profiled.clear()

    def _finish_write_to(self, args: Sequence[Any]) -> None:
        assert self.write is not None
        target = self.write[1][0]
        if any(isinstance(x, Stored) and x._cell.value is target for x in args):
            self._finish_write()

    def _finish_write(self) -> None:
        if self.write is None:
            return
        value, target = self.write
        self._store_readers([target[0]])
        plan, slots = evaluation.prepare_write(value, target)
        stream = self.context.stream
        before = stream.dispatches
        try:
            plan.execute(slots)
        finally:  # whatever interrupts it, the write is neither lost nor made twice
            if stream.dispatches != before:
                self.write = None

    def _live(self) -> list[Value]:
        cells = [reference() for reference in self.waiting.copy()]
        values = [cell.value for cell in cells if cell is not None and cell.block is None]
        return sorted(values, key=_serial) if len(values) > 1 else values

    def _store_cells(self, args: Sequence[Any]) -> None:
        values = [x._cell.value for x in args if isinstance(x, Stored) and x._cell.block is None]
        if values:
            self._store(values)

    def _store_readers(self, stored: Sequence[Value]) -> None:
        if self.waiting:
            serials = {value.serial for value in stored}
            self._store([each for each in self._live() if not serials.isdisjoint(each.members)])

    def _release_orphans(self, tolerated: int) -> bool:
        """Run the commands that keep abandoned blocks in use. Returns whether there were any."""
        count = len(self.orphans)
        orphans = [value for reference in self.orphans[:count] if (value := reference())]
        self.orphans[:count] = map(weakref.ref, orphans)
        if len(orphans) <= tolerated:
            return False
        self._relieving = True
        try:
            self._store_readers(orphans)
        finally:
            self._relieving = False
        del self.orphans[: len(orphans)]  # any that remain are a capture's, or the waiting write's
        return True

    def _store(self, values: Sequence[Value]) -> None:
        """Values of one shape that are made from something in common share a kernel."""
        if len(values) == 1 and not self._profiled:
            evaluation.store(values)
            return
        groups: list[tuple[list[Value], set[int]]] = []
        for value in dict.fromkeys(values):
            self._profiled.pop(value, None)
            shape = value.plan.description.shape
            for group, members in reversed(groups):
                if (
                    len(group) < _MOST_RESULTS
                    and group[0].plan.description.shape == shape
                    and not members.isdisjoint(value.members)
                    and len(members | value.members) <= _MOST_SHARED
                ):
                    group.append(value)
                    members |= value.members
                    break
            else:
                groups.append(([value], set(value.members)))
        for group, _ in groups:
            evaluation.store(group)


def tensor_in(cell: Cell, layout: Layout, offset: int = 0) -> Any:
    tensor = _new(Tensors.cls)
    tensor._cell, tensor._layout, tensor._offset = cell, layout, offset
    return tensor


_queues: dict[Device, Queue] = {}


def flush() -> None:
    """Start every queued command whose result can still be read, without waiting for it.

    Elementwise commands otherwise wait, to be merged, until something needs their results.
    """
    for queue in (*_queues.values(),):
        stream = queue.context.stream
        if queue.waiting or queue.write or stream.refusal:
            stream.alone(queue.flush)


def queue_of(device: Device) -> Queue:
    if device not in _queues:
        opened, queue = context(device), Queue(device)
        with opened.stream.lock:
            if device not in _queues:
                _queues[device], opened.flush = queue, queue.flush
    return _queues[device]
