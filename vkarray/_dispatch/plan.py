"""Plans: what a kernel makes of a signature, and what runs at each call with that signature."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from vkarray._core import counters
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._dispatch.constants import Value
from vkarray._dispatch.launch import Launch, Work
from vkarray._dispatch.operands import Operand
from vkarray._dispatch.upward import Tensors
from vkarray._runtime import profiling
from vkarray._runtime.device import Device, context
from vkarray._runtime.faults import Fault
from vkarray._storage import layout as layouts
from vkarray._storage.cell import Cell
from vkarray._storage.kinds import Storage
from vkarray._storage.layout import Layout

_new = object.__new__
_profiles = profiling.active.get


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
    ) -> None:
        self.name = name
        self.op = name.removeprefix("vkarray::")
        self.key = key
        self.device = device
        self._context = context(device)
        self._stream = self._context.stream
        # The usual workgroup size: a power of two, and whole subgroups.
        self.threads = 1 << min(256, self._context.pipelines.max_threads).bit_length() - 1
        self.max_threads = self._context.pipelines.max_threads
        self.subgroup: int = device.limits["subgroupSize"]
        self._copy = copy
        self._slots = len(arguments)
        self._textures = [
            slot for slot, each in enumerate(arguments) if isinstance(each, Layout) and each.extents
        ]
        self._allocations: list[tuple[Layout, list[Any]]] = []
        self._launches: list[Launch] = []
        self._written: set[int] = set()
        self._stand_ins: list[tuple[Operand, Operand]] = []
        self._conversions = 0
        self._returned: int | slice = 0

    def allocate(self, layout: Layout) -> Operand:
        self._allocations.append((layout, layout.bin.free))
        self._slots += 1
        return Operand.of(self._slots - 1, layout)

    def temporary(self, shape: Shape, dtype: DType) -> Operand:
        """A dense Buffer that holds anything at first, and lasts for the call."""
        return self.allocate(layouts.placed(self.op, self.device, shape, dtype, Storage.BUFFER))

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
            self._launches.append(Launch(self.op, self.device, work))
            self._written.update(x.slot for x in writes.values())

    def seal(self, returned: int | slice) -> None:
        """End the planning. A call will return these slots."""
        self._returned = returned
        for x, stand_in in self._stand_ins:
            if stand_in.slot in self._written:
                self.copy(x, stand_in)
                self._conversions += x.is_texture

    def run(self, args: tuple[Any, ...]) -> Any:
        slots = [*args]
        with self._stream.lock:
            for slot in self._textures:
                if args[slot]._layout.storage is Storage.BUFFER:
                    raise MovedError
            for layout, free in self._allocations:
                tensor = _new(Tensors.cls)
                tensor._layout = layout
                tensor._offset = 0
                tensor._cell = cell = Cell()
                cell.block = free.pop() if free else self._context.pool.grow(layout.bin)
                slots.append(tensor)
            if _profiles():
                with profiling.timed(self._stream, self.name, self.key.value):
                    for launch in self._launches:
                        launch.record(slots)
            else:
                for launch in self._launches:
                    launch.record(slots)
        if self._conversions:
            counters.count("conversions", self._conversions)
        return slots[self._returned]
