"""Plans: what a kernel makes of a signature, and what runs at each call with that signature."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vkarray._core import counters
from vkarray._core.dtypes import DType
from vkarray._core.errors import OutOfMemoryError
from vkarray._core.shapes import Shape
from vkarray._dispatch import glsl, recording
from vkarray._dispatch.constants import Value
from vkarray._dispatch.expression import Apply, Description, Position, nodes
from vkarray._dispatch.launch import Launch, Loop, Work, needs_wide_indices, pieces
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.queue.queue import queue_of
from vkarray._dispatch.upward import Tensors
from vkarray._runtime import profiling
from vkarray._runtime.device import Device, context
from vkarray._runtime.faults import Fault
from vkarray._runtime.stream import REENTERED
from vkarray._storage import layout as layouts
from vkarray._storage.cell import Cell, Stored
from vkarray._storage.kinds import Storage
from vkarray._storage.layout import Layout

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


class Plan:
    """A kernel adds temporaries and launches; the dispatcher then runs the plan at each call.

    A call's slots are its arguments, then its results, then the temporaries.
    """

    def __init__(
        self,
        name: str,
        key: Storage,
        device: Device,
        arguments: Sequence[object],
        copy: Callable[["Plan", Operand, Operand], None],
        *,
        has_target: bool = False,
    ) -> None:
        """With `has_target`, the last argument takes the result."""
        self.name = name
        self.merged: tuple[str, ...] = (name,)
        self.has_target = has_target
        self.queue = queue_of(device)
        self.op = name.removeprefix("vkarray::")
        self.key = key
        self.device = device
        self._context = context(device)
        self._stream = self._context.stream
        # The usual workgroup size: a power of two, and whole subgroups.
        self.threads = 1 << min(256, self._context.pipelines.max_threads).bit_length() - 1
        self.max_threads = self._context.pipelines.max_threads
        self.shared_bytes = self._context.pipelines.shared_bytes
        self.max_images = self._context.pipelines.max_images
        self.subgroup: int = device.limits["subgroupSize"]
        self._copy = copy
        self._arguments = arguments
        self._slots = len(arguments)
        self._textures = [
            slot for slot, each in enumerate(arguments) if isinstance(each, Layout) and each.extents
        ]
        self._allocations: list[tuple[Layout, list[Any], int]] = []
        self._temporaries: list[Operand] = []
        self._spare: list[Operand] = []  # those that `scratch` has freed, smallest first
        self._unbuilt: list[Work] = []
        self._repeats: list[tuple[slice, range]] = []
        self.launches: list[Launch | Loop] = []
        self._written: set[int] = set()
        self._stand_ins: list[tuple[Operand, Operand]] = []
        self._conversions = 0
        self._returned: int | slice = 0
        self.written_arguments: list[int] = []

        # These are set only for a plan that can merge with others.
        self.description: Any = None
        self.tensors: list[int] = []  # the slots of its operands
        self.numbers: list[tuple[int, Callable[[Any], bytes]]] = []  # with their range checks
        self.large = False
        self._feeds = 0.0
        self._pause = 1
        self._maker: Plan | None = None
        self._described: tuple[Description, int] | None = None

    def for_merging(self, names: Sequence[str], arguments: int) -> "Plan":
        """An empty plan with this one's key, to do the work of the operators `names`."""
        plan = Plan("+".join(names), self.key, self.device, [None] * arguments, self._copy)
        plan.merged, plan.op = tuple(names), self.op
        return plan

    def allocate(self, layout: Layout) -> Operand:
        self._allocations.append((layout, layout.bin.free, layout.bin.turn))
        self._slots += 1
        return Operand.of(self._slots - 1, layout)

    def temporary(self, shape: Shape, dtype: DType) -> Operand:
        """A dense Buffer that holds anything at first, and lasts for the call or its `scratch`."""
        layout = layouts.placed(self.op, self.device, shape, dtype, Storage.BUFFER)
        fits = (x for x in self._spare if x.dtype == dtype and x.size >= layout.size)
        if whole := next(fits, None):
            self._spare.remove(whole)
        whole = whole or self.allocate(layout)
        self._temporaries.append(whole)
        return whole.view(shape, layout.strides)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[None]:
        """Temporaries made in the block end with it, so that later ones can have their memory."""
        first, stand_ins = len(self._temporaries), len(self._stand_ins)
        yield
        assert len(self._stand_ins) == stand_ins, "a dense_target must last for the call"
        self._spare = sorted(self._spare + self._temporaries[first:], key=lambda x: x.size)
        del self._temporaries[first:]

    def copy(self, target: Operand, source: Operand) -> None:
        """Copy between any storages and strides, broadcasting and casting."""
        self._copy(self, target, source)

    def dense(self, x: Operand, dtype: DType | None = None) -> Operand:
        """`x` as a dense, aligned Buffer, of `dtype` if one is given: a copy, unless it is one."""
        dtype = x.dtype if dtype is None else dtype
        if x.dense and x.aligned and x.dtype == dtype:
            return x
        result = self.temporary(x.shape, dtype)
        self.copy(result, x)
        self._conversions += x.is_texture
        return result

    def dense_target(self, x: Operand, *, load: bool = False) -> Operand:
        """A dense, aligned Buffer to write in place of `x`, which gets its values at the end.

        With `load` it starts with the values of `x`, and `x` changes only if it was written.
        """
        if x.dense and x.aligned:
            return x
        result = self.dense(x) if load else self.temporary(x.shape, x.dtype)
        self._written.discard(result.slot)
        self._stand_ins.append((x, result))
        return result

    def launch(
        self,
        shader: str,
        groups: int,
        *,
        reads: Mapping[str, Operand] = {},
        writes: Mapping[str, Operand],
        values: Mapping[str, Value] = {},
        defines: Mapping[str, object] = {},
        threads: int | None = None,
        strict: bool = False,
        fault: Fault | None = None,
        cost: int | None = None,
        generated: Mapping[str, str] = {},
        per_operand: Mapping[str, Mapping[str, object]] = {},
    ) -> None:
        """Call `run(group)` of a file in `shaders/`, in `groups` workgroups of `threads` each.

        The shader reaches operand `x` through `load_x` and `store_x`, and a value `n` as `p.n`.
        Each distinct set of `defines` is compiled, so sizes belong in `values`. `strict` asks for
        IEEE arithmetic. `fault` is what the shader's `report` raises. `cost` is the work in bytes
        moved, if it is far more than the operands' size. `generated` holds files for the shader
        to include. `per_operand` holds further macros by operand; `ACCESS` among them names a
        file to expand for it. docs/kernels.md has the details.
        """
        if groups:
            size = threads or self.threads
            work = Work(
                shader, groups, size, reads, writes, values, defines, generated, per_operand,
                strict, fault, cost,
            )  # fmt: skip
            needs_wide_indices(self.op, self.device, work)  # or raises, as a check of the call
            self._unbuilt += pieces(self.device, work)
            self._written.update(x.slot for x in writes.values())

    def compile_latest(self) -> None:
        """Compile the latest launch now, so that its errors are raised here."""
        Launch(self.op, self.device, self._unbuilt[-1])

    @contextlib.contextmanager
    def repeated(self, steps: range) -> Iterator[None]:
        """Run the launches in the block once for each of `steps`, which shaders see as `p.step`.

        That is far quicker to plan than a launch for each.
        """
        first = len(self._unbuilt)
        yield
        self._unbuilt[first:] = [replace(work, stepped=True) for work in self._unbuilt[first:]]
        self._repeats.append((slice(first, len(self._unbuilt)), steps))

    @contextlib.contextmanager
    def describing(self, description: Description) -> Iterator[None]:
        """Say what the launches in the block do. If there are no others, the plan can merge."""
        first = not self._unbuilt
        yield
        self._described = (description, len(self._unbuilt)) if first else None

    def seal(self, returned: int | slice) -> None:
        """End the planning. A call will return these slots."""
        self._returned = returned
        for x, stand_in in self._stand_ins:
            if stand_in.slot in self._written:
                self.copy(x, stand_in)
                self._conversions += x.is_texture
        self.written_arguments = [slot for slot in self._written if slot < len(self._arguments)]
        if self._described and self._described[1] == len(self._unbuilt):
            self._allow_merging(self._described[0])
        if not (self.large or _recorder()):  # else it may well never run alone
            with contextlib.suppress(OutOfMemoryError):  # `execute` can make room, and try again
                self._build()

    def _allow_merging(self, description: Description) -> None:
        out, graph = description.out, nodes(description.value)
        operands = self._arguments[: len(self._arguments) - self.has_target]
        if (
            out != Operand.of(len(operands), out.layout)
            or self._returned != out.slot
            or not any(isinstance(x, Operand) for x in graph)
            or any(isinstance(x, Operand) and x.slot >= out.slot for x in graph)
            # A fault must be raised even if the result is never read.
            or any(isinstance(x, Position) or (isinstance(x, Apply) and x.fault) for x in graph)
        ):
            return
        self.description = description
        self.tensors = [slot for slot, kind in enumerate(operands) if isinstance(kind, Layout)]
        scalars = [x for x in graph if isinstance(x, Scalar)]
        self.numbers = [(x.slot, glsl.encoder(self.op, x.dtype)) for x in scalars]
        self.large = math.prod(description.shape) >= _LARGE
        if not description.reduces:
            self._maker = self
            self._feeds = math.inf if self.large else 0

    def _build(self) -> None:
        launches = [Launch(self.op, self.device, work) for work in self._unbuilt]
        self.launches = [*launches]
        for block, steps in reversed(self._repeats):
            self.launches[block] = [Loop(launches[block], steps)]
        self._unbuilt = []

    def waited_in_vain(self) -> None:
        """Let the next small calls run at once, for a while that grows each time."""
        if not self.large:
            self._feeds = _FEEDS - self._pause
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def run(self, args: tuple[Any, ...]) -> Any:
        """Make a call: now, or by leaving it with the queue."""
        queue, stream = self.queue, self._stream
        with stream.lock:  # `Stream.alone`, written out to save its call
            busy = stream.busy
            if busy is not None and not (args and isinstance(busy, Stored) and args[0] is busy):
                raise RuntimeError(REENTERED)
            try:
                stream.busy = True
                for slot in self._textures:
                    if args[slot]._layout.storage is Storage.BUFFER:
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
        if self._unbuilt:
            self._context.pool.retrying(self._build)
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
            with profiling.timed(self._stream, self.name, self.key.value, self.merged):
                for launch in self.launches:
                    launch.record(slots)
        else:
            for launch in self.launches:
                launch.record(slots)
        if recorder := _recorder():  # only now, since a function may go on after an error
            recorder.ran(self, slots, len(self._arguments))
        if self._conversions:
            counters.count("conversions", self._conversions)
        return slots[self._returned]
