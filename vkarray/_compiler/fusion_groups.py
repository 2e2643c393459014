"""Fusion groups: the steps that will run as one kernel, and the rules for adding a step.

A step can be fused only if no thread comes to depend on another. If it reads an output of the
group, or writes an input of the group, each thread must touch only the element that it is already
working on.

A slot is the number by which a plan refers to one tensor's memory. Sizes may be symbolic: comparing
them records a guard, a check that later calls must pass to reuse the result (see symbolic.py).
`hint` reads a size without a guard.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from vkarray._compiler import cost, glsl, pointwise, reduction
from vkarray._compiler.expression import (
    Apply,
    Expression,
    Load,
    Variable,
    has_error,
    nodes,
    opaque,
    operands_read,
    rewrite,
)
from vkarray._compiler.iteration_space import (
    space_of,
    thread_groups,
)
from vkarray._compiler.operands import Operand
from vkarray._compiler.overlap import overlap, same_elements
from vkarray._compiler.plan import Plan
from vkarray._compiler.program import Program
from vkarray._compiler.reduction import FusedReduction, ReductionKernel
from vkarray._compiler.reindexing import apply_reshape
from vkarray._compiler.steps import Launch, Reduce, Step, Store, inputs_of, outputs_of
from vkarray._compiler.symbolic import hint, speculate_equal
from vkarray._core import shapes
from vkarray._core.shapes import Shape

# The most reduction passes over a row in one kernel. Softmax takes two: its maximum, then its sum.
_MAX_PASSES = 4


@dataclass
class FusionContext:
    """The state that all fusion groups of one graph share."""

    plan: Plan
    # Slots that are read after the graph has run.
    live: set[int]
    last_reads: dict[int, int]  # by slot: the last step that reads it
    in_memory: set[int] = field(default_factory=set)  # slots that some kernel loads
    step: int = 0  # the index of the step that is being fused

    def is_needed(self, slot: int) -> bool:
        """Whether a store to `slot` must reach memory, as far as is known at the current step."""
        is_kept = slot in self.live or slot in self.in_memory or slot not in self.plan.allocations
        return is_kept or self.last_reads.get(slot, -1) > self.step


class FusionGroup:
    """The steps of one kernel. Its expressions and stores broadcast to `shape`."""

    def __init__(self, context: FusionContext, shape: Shape, origins: frozenset[int]) -> None:
        """`origins` holds the indices of the graph nodes that it computes, for profiling labels."""
        self.context, self.shape, self.origins = context, shape, origins
        self.stores: list[Store] = []
        self.graph: dict[Expression, None] = {}  # every node that it evaluates
        self.random_access: list[Operand] = []  # operands that any thread may access anywhere

    @property
    def operands(self) -> list[Operand]:
        return [*operands_read(self.graph), *self.random_access]

    @property
    def code_size(self) -> int:
        return cost.code_size(self.graph)

    def written(self) -> set[int]:
        return {store.out.slot for store in self.stores}

    def has_dependency(self, step: Step) -> bool:
        """Whether `step` and this group use the same slot, and one of them writes it."""
        written, writes = self.written(), {x.slot for x in outputs_of(step)}
        used = {x.slot for x in inputs_of(step)} | writes
        return not (written.isdisjoint(used) and writes.isdisjoint(x.slot for x in self.operands))

    def try_fuse(self, step: Step, *, is_independent: bool = False) -> bool:
        """Add `step` and return True, if that is legal and the kernel stays within its limits.

        `is_independent` means that the step has no dependency on this group.
        """
        raise NotImplementedError

    def lower(self) -> list[Launch]:
        raise NotImplementedError

    def drop_dead_stores(self) -> None:
        """Remove stores that nothing reads, unless that would lose a device-side error."""
        kept = [store for store in self.stores if self.context.is_needed(store.out.slot)]
        evaluated = set(nodes(*(store.value for store in kept)))
        self.stores = [
            store
            for store in self.stores
            if store in kept or has_error(x for x in nodes(store.value) if x not in evaluated)
        ]

    def _overlap(self, a: Operand, b: Operand) -> bool:
        return overlap(a, b)

    def _forward_stores(self, value: Expression) -> Expression | None:
        """Store-to-load forwarding: `value`, with loads of this group's outputs replaced by values.

        Returns `None` if a thread would need an element that another thread computes.
        """
        graph = nodes(value)
        forwarded: dict[Expression, Expression] = {}
        for x in graph:
            view = x.x if isinstance(x, Load) else x
            for store in self.stores if isinstance(view, Operand) else ():
                assert isinstance(view, Operand)
                if view is x and same_elements(view, store.out, self.shape):
                    needs_barrier = (
                        isinstance(store.value, Apply | Variable) and x.dtype.kind in "fc"
                    )
                    forwarded[x] = opaque(store.value) if needs_barrier else store.value
                    break
                if view.slot == store.out.slot and self._overlap(view, store.out):
                    return None
        return rewrite(graph, lambda x: forwarded.get(x, x)) if forwarded else value

    def _may_write(self, out: Operand) -> bool:
        """Whether no other thread reads or writes the elements that a thread would store."""
        indexed = [x.x for x in self.graph if isinstance(x, Load)]
        if any(
            x.slot == out.slot and self._overlap(x, out) for x in (*indexed, *self.random_access)
        ):
            return False
        direct = (x for x in self.graph if isinstance(x, Operand))
        return not any(
            x.slot == out.slot and not same_elements(x, out, self.shape) and self._overlap(x, out)
            for x in (*direct, *(store.out for store in self.stores))
        )

    def _fits(self, value: Expression, out: Operand, copies: int, *, is_independent: bool) -> bool:
        """Whether the kernel stays within the cost model's and the device's limits.

        `copies` is how often unrolling repeats an element's code. Independent work is fused only
        while the constants fit in the push constants, with 64 bytes left for the shader's own.
        """
        graph, plan = [*self.graph | dict.fromkeys(nodes(value))], self.context.plan
        outs = [store.out for store in self.stores if self.context.is_needed(store.out.slot)]
        outs = [x for x in outs if not same_elements(x, out, self.shape)] + [out]
        operands = [*operands_read(graph), *self.random_access]
        return (
            len(outs) <= cost.MAX_OUTPUTS
            and len(operands) + len(outs) <= cost.MAX_OPERANDS
            and cost.code_size(graph) <= cost.max_code(copies)
            and cost.image_bindings(operands) + cost.image_bindings(outs) <= plan.max_images
            and not (is_independent and cost.constant_bytes(graph, outs) > plan.push_bytes - 64)
        )

    def _add_store(self, store: Store) -> bool:
        """Add a store and remove those that it overwrites.

        Returns False and changes nothing if that would lose a device-side error.
        """
        overwritten = [x for x in self.stores if same_elements(x.out, store.out, self.shape)]
        graph = dict.fromkeys(nodes(store.value))
        if any(has_error(x for x in nodes(each.value) if x not in graph) for each in overwritten):
            return False
        self.stores = [*(x for x in self.stores if x not in overwritten), store]
        self._record(graph, store.origins)
        return True

    def _record(self, graph: Iterable[Expression], origins: frozenset[int]) -> None:
        """Note that the kernel evaluates these nodes, and so needs their operands in memory."""
        self.graph |= dict.fromkeys(graph)
        self.origins |= origins
        self.context.in_memory.update(x.slot for x in operands_read(graph))

    def _set_origins(self, launches: Sequence[Launch]) -> list[Launch]:
        for launch in launches:
            launch.origins = self.origins
        return [*launches]


def reshape_store(step: Store, shape: Shape, *, any_shape: bool = False) -> Store | None:
    """The same store over `shape`, or `None` if it cannot be reshaped.

    The two shapes may differ only in axes of size 1. With `any_shape`, a contiguous target accepts
    any shape that has the same number of elements.
    """
    if speculate_equal(step.shape, shape):
        return step
    if step.out.is_texture or math.prod(hint(step.shape)) != math.prod(hint(shape)):
        return None
    step_sizes, new_sizes = (tuple(n for n in each if hint(n) != 1) for each in (step.shape, shape))
    if hint(step_sizes) == hint(new_sizes):
        step_sizes, new_sizes = (tuple(n for n in each if n != 1) for each in (step.shape, shape))
        can_reshape = step_sizes == new_sizes
    else:
        can_reshape = any_shape and step.out.contiguous and step.out.size == math.prod(shape)
    value = apply_reshape(step.value, step.shape, shape) if can_reshape else None
    return None if value is None else Store(step.out.reshape(*shape), value, step.origins)


class StoreGroup(FusionGroup):
    """Elementwise stores over one shape."""

    def __init__(self, context: FusionContext, step: Store) -> None:
        super().__init__(context, step.shape, step.origins)
        self.stores, self.graph = [step], dict.fromkeys(nodes(step.value))

    def _overlap(self, a: Operand, b: Operand) -> bool:
        """Assume an overlap for small kernels, since the exact test adds guards.

        Left unfused, they still share a dispatch, as its stages (see `pointwise.lower_stages`).
        """
        return math.prod(self.shape) <= pointwise.MAX_STAGE_SIZE or overlap(a, b)

    def try_fuse(self, step: Step, *, is_independent: bool = False) -> bool:
        store = (
            reshape_store(step, self.shape, any_shape=not is_independent)
            if isinstance(step, Store)
            else None
        )
        if store is None or (value := self._forward_stores(store.value)) is None:
            return False
        by_texels = any(x.out.is_texture for x in (*self.stores, store))
        copies = cost.min_code_copies(by_texels=by_texels, reduces=False)
        fits = self._fits(value, store.out, copies, is_independent=is_independent)
        return fits and self._may_write(store.out) and self._add_store(replace(store, value=value))

    def lower(self) -> list[Launch]:
        return self._set_origins([pointwise.lower(self.context.plan, self.shape, self.stores)])


class LaunchGroup(FusionGroup):
    """A launch of a hand-written shader.

    Some accept elementwise work on "result" as an epilogue.
    """

    def __init__(self, context: FusionContext, launch: Launch) -> None:
        result = launch.writes["result"] if launch.epilogue_copies else None
        super().__init__(context, result.shape if result else (), launch.origins)
        self._launch = launch
        self.random_access = [
            *launch.reads.values(),
            *(x for x in launch.writes.values() if x is not result),
        ]
        self._unfused_stores = [Store(result, Variable("element", result.dtype))] if result else []
        self.stores = [*self._unfused_stores]

    def written(self) -> set[int]:
        return super().written() | {x.slot for x in self._launch.writes.values()}

    def drop_dead_stores(self) -> None:
        if self.stores != self._unfused_stores:
            super().drop_dead_stores()

    def try_fuse(self, step: Step, *, is_independent: bool = False) -> bool:
        if (
            not self._unfused_stores
            or is_independent
            or not isinstance(step, Store)
            or step.out.is_texture
        ):
            return False
        store = reshape_store(step, self.shape, any_shape=True)
        if store is None or (value := self._forward_stores(store.value)) is None:
            return False
        fits = self._fits(value, store.out, self._launch.epilogue_copies, is_independent=False)
        return fits and self._may_write(store.out) and self._add_store(replace(store, value=value))

    def lower(self) -> list[Launch]:
        if self.stores == self._unfused_stores:
            return [self._launch]
        launch, program = self._launch, Program(self.context.plan)
        lines = [
            "void store_result(index_t flat_index, result_t element) {",
            *program.at_flat_index(self.shape, self.stores),
            "}",
            "void store4_result(index_t first, result_t four[4]) {",
            "[[unroll]] for (int k = 0; k < 4; ++k) store_result(first + k, four[k]);",
            "}",
        ]
        fused = replace(
            launch,
            writes={name: x for name, x in launch.writes.items() if name != "result"},
            defines={**launch.defines, "result_t": glsl.type_of(self._unfused_stores[0].out.dtype)},
            generated={**launch.generated, "epilogue": program.text(lines)},
            max_index=math.prod(self.shape),
        )
        return self._set_origins([program.complete(fused)])


class ReductionGroup(FusionGroup):
    """Reductions along the same axes, and the stores per row or per element that use their results.

    A row is the set of input elements that are reduced to one result.
    """

    def __init__(self, context: FusionContext, step: Reduce) -> None:
        super().__init__(context, step.shape, step.origins)
        self._first_step, self._space = step, space_of(step)
        self._thread_groups = thread_groups(self._space, context.plan.threads)
        self._row_shape = tuple(1 if axis in step.axes else n for axis, n in enumerate(step.shape))
        self._passes: list[list[FusedReduction]] = [[]]
        self._row_outputs: set[Operand] = set()  # the outputs that have one element for each row
        self._add_reduction(step, step.value, pass_index=0)

    @classmethod
    def fuse_producers(
        cls, context: FusionContext, producers: FusionGroup, step: Reduce
    ) -> "ReductionGroup | None":
        """Fuse a reduction with the group that stores its input, if that may save a temporary."""
        if not isinstance(producers, StoreGroup) or not speculate_equal(
            producers.shape, step.shape
        ):
            return None
        slots = producers.written().intersection(x.slot for x in inputs_of(step))
        if not slots or any(
            slot in context.live or slot not in context.plan.allocations for slot in slots
        ):
            return None
        value = producers._forward_stores(step.value)
        if value is None:
            return None
        fused = cls(context, replace(step, value=value))
        outs = [store.out for store in producers.stores]
        if fused._thread_groups.splits > 1 or not all(map(fused._can_store, outs)):
            return None
        # The producers' stores go before the reduction's own.
        row_store = fused.stores.pop()
        fused.stores += producers.stores
        fused.graph |= producers.graph
        if not fused._fits(
            value, row_store.out, fused._code_copies(passes=2), is_independent=False
        ):
            return None
        fused.stores.append(row_store)
        fused._record(nodes(value), producers.origins)
        return fused

    def _add_reduction(self, step: Reduce, value: Expression, pass_index: int) -> None:
        """Add a reduction to the pass `pass_index`."""
        result = reduction.result_variable(sum(map(len, self._passes)), step.out.dtype)
        self._passes += [[] for _ in range(pass_index + 1 - len(self._passes))]
        self._passes[pass_index].append(FusedReduction(step.reduction, value, result))
        out = step.out.view(self._row_shape, shapes.contiguous_strides(self._row_shape))
        self._row_outputs.add(out)
        self.stores.append(Store(out, result))
        self.graph |= dict.fromkeys(nodes(value))

    def _code_copies(self, passes: int) -> int:
        return cost.min_code_copies(by_texels=False, reduces=True) * passes

    def _can_store(self, out: Operand) -> bool:
        """A texture is written in whole texels, so the reduction must iterate over texels too."""
        return not out.is_texture or self._first_step.x.is_texture

    def try_fuse(self, step: Step, *, is_independent: bool = False) -> bool:
        if isinstance(step, Reduce):
            return self._try_fuse_reduction(step, is_independent=is_independent)
        if isinstance(step, Launch) or is_independent:
            return False
        row_store = None if step.out.is_texture else reshape_store(step, self._row_shape)
        store = row_store or reshape_store(step, self.shape)
        if store is None or not (
            row_store or (self._can_store(store.out) and self._thread_groups.splits == 1)
        ):
            return False
        value = self._forward_stores(store.value)
        if value is None or not any(isinstance(x, Variable) for x in nodes(value)):
            return False
        # Stores of each element, whether this one or earlier ones, take one more pass over the row.
        passes = len(self._passes) + (not row_store or len(self._row_outputs) < len(self.stores))
        if not self._fits(value, store.out, self._code_copies(passes), is_independent=False):
            return False
        # With a single row, one thread stores the result after all reads, so there is no race.
        is_single_row = (
            row_store is not None
            and not any(hint(n) - 1 for n in self._row_shape)
            and math.prod(self._row_shape) == 1
        )
        is_single_row = is_single_row and store.out.slot not in self.written()
        if not (is_single_row or self._may_write(store.out)) or not self._add_store(
            replace(store, value=value)
        ):
            return False
        if row_store:
            self._row_outputs.add(store.out)
        return True

    def _try_fuse_reduction(self, step: Reduce, *, is_independent: bool) -> bool:
        a, b, plan = self._first_step.x, step.x, self.context.plan
        if set(step.axes) != set(self._first_step.axes) or a.is_texture != b.is_texture:
            return False
        if (
            not speculate_equal((a.shape, a.strides), (b.shape, b.strides))
            or space_of(step) != self._space
        ):
            return False
        if (value := self._forward_stores(step.value)) is None:
            return False
        used = set(nodes(value))
        # It goes in the first pass after those whose results it uses.
        needed_passes = [
            n for n, each in enumerate(self._passes) if any(x.result in used for x in each)
        ]
        pass_index = max(needed_passes, default=-1) + 1
        if pass_index >= _MAX_PASSES or (pass_index and self._thread_groups.splits > 1):
            return False
        passes = [[x.reduction for x in each] for each in (*self._passes, [])]
        passes[pass_index].append(step.reduction)
        shared_bytes = sum(reduction.state_bytes(each) for each in passes if each) * plan.threads
        copies = self._code_copies(max(pass_index + 1, len(self._passes)))
        if shared_bytes > plan.shared_bytes or not self._fits(
            value, step.out, copies, is_independent=is_independent
        ):
            return False
        self._add_reduction(step, value, pass_index)
        self._record(nodes(value), step.origins)
        return True

    def lower(self) -> list[Launch]:
        work = ReductionKernel(
            self._first_step.x,
            self._first_step.axes,
            self._space,
            self._thread_groups,
            self._passes,
            element_stores=[x for x in self.stores if x.out not in self._row_outputs],
            row_stores=[x for x in self.stores if x.out in self._row_outputs],
        )
        return self._set_origins(reduction.lower(self.context.plan, work))
