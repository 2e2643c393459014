"""Plans: what a kernel makes of a signature."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._dispatch.constants import Value
from vkarray._dispatch.expression import Apply, Description, Position, nodes
from vkarray._dispatch.launch import Launch, Loop, Work, needs_wide_indices, pieces
from vkarray._dispatch.operands import Operand
from vkarray._dispatch.sealed import SealedPlan
from vkarray._runtime.device import Device, context
from vkarray._runtime.faults import Fault
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage
from vkarray._storage.layout import Layout


class Plan:
    """A kernel adds temporaries and launches; sealed, the plan then runs at each call.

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
        self.op = name.removeprefix("vkarray::")
        self.key = key
        self.device = device
        pipelines = context(device).pipelines
        # The usual workgroup size: a power of two, and whole subgroups.
        self.threads = 1 << min(256, pipelines.max_threads).bit_length() - 1
        self.max_threads = pipelines.max_threads
        self.shared_bytes = pipelines.shared_bytes
        self.max_images = pipelines.max_images
        self.subgroup: int = device.limits["subgroupSize"]
        self.arguments = arguments
        self.allocations: list[Layout] = []
        self.written: set[int] = set()  # slots
        self.conversions = 0
        self._copy = copy
        self._temporaries: list[Operand] = []
        self._spare: list[Operand] = []  # those that `scratch` has freed, smallest first
        self._works: list[Work] = []
        self._repeats: list[tuple[slice, range]] = []
        self._stand_ins: list[tuple[Operand, Operand]] = []
        self._described: tuple[Description, int] | None = None

    def for_merging(self, names: Sequence[str], arguments: int) -> "Plan":
        """An empty plan with this one's key, to do the work of the operators `names`."""
        plan = Plan("+".join(names), self.key, self.device, [None] * arguments, self._copy)
        plan.merged, plan.op = tuple(names), self.op
        return plan

    def allocate(self, layout: Layout) -> Operand:
        _ = layout.bin  # which raises if no block can be that large
        self.allocations.append(layout)
        return Operand.of(len(self.arguments) + len(self.allocations) - 1, layout)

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
        self.conversions += x.is_texture
        return result

    def dense_target(self, x: Operand, *, load: bool = False) -> Operand:
        """A dense, aligned Buffer to write in place of `x`, which gets its values at the end.

        With `load` it starts with the values of `x`, and `x` changes only if it was written.
        """
        if x.dense and x.aligned:
            return x
        result = self.dense(x) if load else self.temporary(x.shape, x.dtype)
        self.written.discard(result.slot)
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
            self._works += pieces(self.device, work)
            self.written.update(x.slot for x in writes.values())

    def compile_latest(self) -> None:
        """Compile the latest launch now, so that its errors are raised here."""
        Launch(self.op, self.device, self._works[-1])

    @contextlib.contextmanager
    def repeated(self, steps: range) -> Iterator[None]:
        """Run the launches in the block once for each of `steps`, which shaders see as `p.step`.

        That is far quicker to plan than a launch for each.
        """
        first = len(self._works)
        yield
        self._works[first:] = [replace(work, stepped=True) for work in self._works[first:]]
        self._repeats.append((slice(first, len(self._works)), steps))

    @contextlib.contextmanager
    def describing(self, description: Description) -> Iterator[None]:
        """Say what the launches in the block do. If there are no others, the plan can merge."""
        first = not self._works
        yield
        self._described = (description, len(self._works)) if first else None

    def seal(self, returned: int | slice) -> SealedPlan:
        """End the planning. A call will return these slots."""
        for x, stand_in in self._stand_ins:
            if stand_in.slot in self.written:
                self.copy(x, stand_in)
                self.conversions += x.is_texture
        return SealedPlan(self, returned, self._mergeable(returned))

    def _mergeable(self, returned: int | slice) -> Description | None:
        """What the plan does, if that is known and may be done in one kernel with other calls."""
        if not self._described or self._described[1] != len(self._works):
            return None
        description = self._described[0]
        out, graph = description.out, nodes(description.value)
        if (
            out != Operand.of(len(self.arguments) - self.has_target, out.layout)
            or returned != out.slot
            or not any(isinstance(x, Operand) for x in graph)
            or any(isinstance(x, Operand) and x.slot >= out.slot for x in graph)
            # A fault must be raised even if the result is never read.
            or any(isinstance(x, Position) or (isinstance(x, Apply) and x.fault) for x in graph)
        ):
            return None
        return description

    def build(self) -> list[Launch | Loop]:
        """Compile the launches."""
        single = [Launch(self.op, self.device, work) for work in self._works]
        launches: list[Launch | Loop] = [*single]
        for block, steps in reversed(self._repeats):
            launches[block] = [Loop(single[block], steps)]
        return launches
