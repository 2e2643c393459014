"""The scheduler's first pass: dead code elimination, CSE, and inlining of producers into consumers.

A value is inlined where recomputing it is cheaper than storing it. The second pass, in fusion.py,
fuses the remaining steps into kernels, and may still find that a value need not be stored.

A slot is the number by which a plan refers to one tensor's memory. `live` lists the slots that are
read after the plan has run.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vkarray._compiler import cost
from vkarray._compiler.expression import (
    Apply,
    Expression,
    Literal,
    Load,
    Position,
    has_error,
    nodes,
    opaque,
    operands_read,
    rewrite,
)
from vkarray._compiler.iteration_space import space_of
from vkarray._compiler.operands import Operand
from vkarray._compiler.overlap import overlap, same_elements
from vkarray._compiler.plan import Plan
from vkarray._compiler.reindexing import apply_indices, apply_view
from vkarray._compiler.steps import Launch, Reduce, Step, Store, inputs_of, may_raise, outputs_of
from vkarray._compiler.symbolic import hint, speculate_equal, statically_equals, structural_key
from vkarray._compiler.unrolling import unroll


def inline(plan: Plan, live: Collection[int]) -> list[Step]:
    """The steps left after inlining."""
    steps = _Inliner(plan, _to_ssa(plan, _eliminate_dead_steps(plan, live)), live).run()
    # Only now is it known what a sum reads. Once unrolled, it can be inlined in its turn.
    unrolled: list[Step] = []
    must_store = set(live)
    for step in steps:
        stores = unroll(plan, step)
        must_store.update(copy.out.slot for copy in stores[:-1])
        unrolled += stores or [step]
    if unrolled != steps:
        steps = _Inliner(plan, unrolled, must_store).run()
    return [each for step in steps for each in _resolve_hazard(plan, step)]


def _eliminate_dead_steps(plan: Plan, live: Collection[int]) -> list[Step]:
    """Drop the steps whose results are unused, except those that may report a device-side error."""
    needed, kept = set(live), []
    for step in reversed(plan.steps):
        written = [x.slot for x in outputs_of(step)]
        if any(slot in needed or slot not in plan.allocations for slot in written) or may_raise(
            step
        ):
            needed.update(written, (x.slot for x in inputs_of(step)))
            kept.append(step)
    return kept[::-1]


def _writes_whole_slot(plan: Plan, step: Step) -> bool:
    """Whether a step stores every element of memory that the plan allocates."""
    if not isinstance(step, Store) or step.out.slot not in plan.allocations:
        return False
    out, layout = step.out, plan.allocations[step.out.slot]
    return out.dtype == layout.dtype and speculate_equal(out.size, layout.size) and out.contiguous


def _to_ssa(plan: Plan, steps: Sequence[Step]) -> list[Step]:
    """Turn mutation into values: if a whole slot is overwritten, its old value gets a new slot."""
    first_writes: dict[int, int] = {}
    for step_index, step in enumerate(steps):
        for x in outputs_of(step):
            first_writes.setdefault(x.slot, step_index)
    renamed_slots: dict[int, int] = {}

    def rename(x: Operand) -> Operand:
        return replace(x, slot=renamed_slots[x.slot]) if x.slot in renamed_slots else x

    def rule(x: Expression) -> Expression:
        if isinstance(x, Load):
            return Load(rename(x.x), x.args)
        return rename(x) if isinstance(x, Operand) else x

    result: list[Step] = []
    for step_index, step in reversed(list(enumerate(steps))):
        if isinstance(step, Launch):
            operands = (
                {name: rename(x) for name, x in each.items()} for each in (step.reads, step.writes)
            )
            result.append(replace(step, reads=next(operands), writes=next(operands)))
            continue
        out, slot = rename(step.out), step.out.slot
        if (
            step_index > first_writes[slot]
            and _writes_whole_slot(plan, step)
            and _writes_whole_slot(plan, steps[first_writes[slot]])
        ):
            renamed_slots[slot] = plan.allocate(plan.allocations[slot]).slot
        value = rewrite(nodes(step.value), rule) if renamed_slots else step.value
        result.append(replace(step, out=out, value=value))
    return result[::-1]


class Interner:
    """Common subexpression elimination by hash-consing: equal expressions become one node."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Expression] = {}
        self._versions: defaultdict[int, int] = defaultdict(int)  # the writes to each slot so far

    def note_write(self, slot: int) -> None:
        self._versions[slot] += 1

    def node(self, x: Expression) -> Expression:
        """The canonical node that equals `x`. The arguments of `x` must be interned already."""
        key: Hashable = x
        if isinstance(x, Operand):
            return self._operand(x)
        if isinstance(x, Load):
            x = Load(self._operand(x.x), x.args)
            key = x.x, x.args
        elif isinstance(x, Position):
            key = x.dtype, *map(structural_key, (*x.strides, x.start))
        elif isinstance(x, Literal):
            is_number = hasattr(x.value, "dtype")
            key = x.dtype, x.value.tobytes() if is_number else structural_key(x.value)
        elif isinstance(x, Apply):
            # A driver that sees one value twice may fold `x - x` or `x != x`.
            if len(set(x.args)) < len(x.args) and x.function != "op_multiply":
                args = (
                    self.make_opaque(a) if a in x.args[:at] else a for at, a in enumerate(x.args)
                )
                x = replace(x, args=tuple(args))
            key = x.function, x.source, x.args, x.dtype, x.device_error
        return self._nodes.setdefault(key, x)

    def make_opaque(self, x: Expression) -> Expression:
        """Wrap a float in `opaque`, so that the driver cannot simplify across fused operators."""
        return self.node(opaque(x)) if x.dtype.kind in "fc" else x

    def _operand(self, x: Operand) -> Operand:
        view = x.shape, x.strides, x.offset
        interned = self._nodes.setdefault((x.slot, self._versions[x.slot], x.dtype, hint(view)), x)
        assert (
            isinstance(interned, Operand)
            and (interned.shape, interned.strides, interned.offset) == view
        )
        return interned


class _Use(NamedTuple):
    step: int
    view: Operand
    is_indexed: bool  # whether it is read by a `Load`


@dataclass
class _Definition:
    """A step that writes a whole slot, and the uses of that value."""

    uses: list[_Use] = field(default_factory=list)
    must_store: bool = False  # whether it must be stored even if its uses are inlined
    # The step whose kernel would evaluate it: its only final consumer, or else the step itself.
    consumer: int = -1
    # If it is inlined: the expression that replaces each use, by the `id` of the use's view.
    replacements: dict[int, Expression] = field(default_factory=dict)


class _Inliner:
    def __init__(self, plan: Plan, steps: Sequence[Step], live: Collection[int]) -> None:
        self._plan, self._steps = plan, list(steps)
        self._interner = Interner()
        self._is_stored = [True] * len(steps)
        self._definitions: dict[int, _Definition] = {}  # by step
        self._inlined_steps: dict[int, int] = {}  # by slot: the step whose value is being inlined
        self._writes: defaultdict[int, list[int]] = defaultdict(list)  # by slot: steps
        self._find_uses(live)

    def _find_uses(self, live: Collection[int]) -> None:
        # By slot: the reaching definition, whose value the slot still holds.
        reaching: dict[int, _Definition] = {}
        for step_index, step in enumerate(self._steps):
            graph = [*step.reads.values()] if isinstance(step, Launch) else nodes(step.value)
            for x in graph:
                view = x.x if isinstance(x, Load) else x
                if isinstance(view, Operand) and view.slot in reaching:
                    reaching[view.slot].uses.append(_Use(step_index, view, view is not x))
                    reaching[view.slot].must_store |= isinstance(step, Launch)
            for x in outputs_of(step):
                if x.slot in reaching:
                    reaching.pop(x.slot).must_store = True
                if not self._writes[x.slot] and _writes_whole_slot(self._plan, step):
                    definition = _Definition(must_store=x.slot in live)
                    reaching[x.slot] = self._definitions[step_index] = definition
                self._writes[x.slot].append(step_index)
        for step_index, definition in reversed(self._definitions.items()):
            consumers = {self._consumer(use.step) for use in definition.uses}
            has_one_consumer = len(consumers) == 1 and not definition.must_store
            definition.consumer = consumers.pop() if has_one_consumer else step_index

    def _consumer(self, step_index: int) -> int:
        """The step whose kernel would evaluate this one, if all that can be inlined is."""
        if step_index in self._definitions:
            return self._definitions[step_index].consumer
        while step_index and _reduce_alike(*self._steps[step_index - 1 : step_index + 1]):
            step_index -= 1
        return step_index

    def run(self) -> list[Step]:
        for step_index, step in enumerate(self._steps):
            if not isinstance(step, Launch):
                self._steps[step_index] = step = self._inline_producers(step)
            for x in outputs_of(step):
                self._interner.note_write(x.slot)
                self._inlined_steps.pop(x.slot, None)
            if step_index in self._definitions and self._try_inline(step_index):
                assert isinstance(step, Store)
                self._inlined_steps[step.out.slot] = step_index
                self._is_stored[step_index] = self._definitions[step_index].must_store
        return [step for step, stored in zip(self._steps, self._is_stored, strict=True) if stored]

    def _inline_producers(self, step: Store | Reduce) -> Store | Reduce:
        """Inline a step's producers. While the kernel is too large, store the largest instead."""
        graph = nodes(step.value)
        while True:
            producers: dict[int, Expression] = {}
            value = rewrite(graph, lambda x: self._inline_node(x, producers))  # noqa: B023
            if not producers or self._fits(step, value):
                origins = step.origins.union(*(self._steps[each].origins for each in producers))
                return replace(step, value=value, origins=origins)
            largest = max(producers, key=lambda each: cost.code_size(nodes(producers[each])))
            self._is_stored[largest] = True
            del self._inlined_steps[outputs_of(self._steps[largest])[0].slot]

    def _inline_node(self, x: Expression, producers: dict[int, Expression]) -> Expression:
        view = x.x if isinstance(x, Load) else x
        if not isinstance(view, Operand) or view.slot not in self._inlined_steps:
            return self._interner.node(x)
        step_index = self._inlined_steps[view.slot]
        value = self._definitions[step_index].replacements[id(view)]
        if isinstance(x, Load):
            value = rewrite(nodes(apply_indices(value, view.shape, x.args)), self._interner.node)
        producers[step_index] = value
        return self._interner.make_opaque(value) if isinstance(value, Apply) else value

    def _fits(self, step: Store | Reduce, value: Expression) -> bool:
        graph = nodes(value)
        operands = operands_read(graph)
        copies = cost.min_code_copies(
            by_texels=step.out.is_texture, reduces=isinstance(step, Reduce)
        )
        return (
            cost.code_size(graph) <= cost.max_code(copies)
            and len(operands) < cost.MAX_OPERANDS
            and cost.image_bindings(operands) + step.out.is_texture <= self._plan.max_images
        )

    def _try_inline(self, step_index: int) -> bool:
        """Decide whether to inline a value. If so, find what each of its uses becomes."""
        step, definition = self._steps[step_index], self._definitions[step_index]
        assert isinstance(step, Store)
        graph, out, uses = nodes(step.value), step.out, definition.uses
        uses = [use for use in uses if not isinstance(self._steps[use.step], Launch)]
        if not uses or any(use.view.dtype != out.dtype for use in uses):
            return False
        # A value that is stored anyway is inlined only if it reads nothing and is nearly free.
        if definition.must_store and (operands_read(graph) or cost.run_cost(graph) > 4):
            return False
        # Its operands must still hold the same values at its last use.
        for x in operands_read(graph):
            if any(step_index < each < uses[-1].step for each in self._writes.get(x.slot, ())):
                return False
        if has_error(graph) and not any(self._reads_all(use, out) for use in uses):
            return False
        if not self._is_profitable(graph, out, uses):
            return False
        by_view: dict[Expression, Expression] = {}
        for use in uses:
            view = self._interner.node(use.view)
            assert isinstance(view, Operand)
            if view not in by_view:
                first = view.offset // view.dtype.itemsize
                value = apply_view(step.value, out.shape, view.shape, view.strides, first)
                if value is None:
                    return False
                is_unchanged = value is step.value
                by_view[view] = (
                    value if is_unchanged else rewrite(nodes(value), self._interner.node)
                )
            definition.replacements[id(use.view)] = by_view[view]
        return True

    def _reads_all(self, use: _Use, out: Operand) -> bool:
        """Whether a use evaluates every element of `out`, so that inlining loses no error."""
        return (
            not use.is_indexed and speculate_equal(use.view.size, out.size) and use.view.contiguous
        )

    def _evaluations(self, use: _Use) -> int:
        """How many elements of an inlined value a use would compute."""
        user, consumer = self._steps[use.step], self._steps[self._consumer(use.step)]
        assert not isinstance(user, Launch)
        # A reduction's thread takes a whole short axis, and computes once what is constant on it.
        if (
            isinstance(consumer, Reduce)
            and not use.is_indexed
            and hint(use.view.shape[-1:]) == (1,)
            and hint(user.shape[-1:]) in ((2,), (3,))
            and hint(consumer.shape) == hint(user.shape)
            and (vector := space_of(consumer).vector)
            and vector.width < 4
        ):
            return math.prod(user.shape[:-1])
        return math.prod(user.shape)

    def _is_profitable(
        self, graph: Sequence[Expression], out: Operand, uses: Sequence[_Use]
    ) -> bool:
        """Whether computing a value wherever it is used costs less than storing it."""
        # By (consumer kernel, view): the number of elements that would be computed.
        evaluations: dict[tuple[int, Hashable], int] = {}
        for use in uses:
            view = id(use.view) if use.is_indexed else self._interner.node(use.view)
            evaluations.setdefault((self._consumer(use.step), view), self._evaluations(use))
        extra_evaluations = sum(evaluations.values()) - out.size
        if len(evaluations) == 1 and statically_equals(extra_evaluations, 0):
            return True
        if (len(evaluations) - 1) * cost.code_size(graph) > cost.MAX_REPEATED_CODE:
            return False
        # If inlined, each consumer kernel reads the value's operands. If stored, each reads the
        # value.
        kernel_count = len({consumer for consumer, _ in evaluations})
        bytes_read = sum(x.size * x.dtype.itemsize for x in operands_read(graph))
        inline_cost = (
            extra_evaluations * cost.run_cost(graph)
            + (kernel_count - 1) * bytes_read * cost.BYTE_COST
        )
        store_cost = (kernel_count + 1) * out.size * out.dtype.itemsize * cost.BYTE_COST
        return inline_cost <= store_cost + cost.DISPATCH_COST


def _reduce_alike(a: Step, b: Step) -> bool:
    """Whether two steps reduce the same axes of the same layout, and so will share a kernel."""
    if not isinstance(a, Reduce) or not isinstance(b, Reduce):
        return False
    first, second = ((set(x.axes), hint((x.shape, x.x.strides)), x.x.dtype) for x in (a, b))
    return first == second


def _resolve_hazard(plan: Plan, step: Step) -> list[Step]:
    """Route a store through a temporary if one thread could read what another writes."""
    if isinstance(step, Store):
        out = step.out
        for x in nodes(step.value):
            view = x.x if isinstance(x, Load) else x
            if not isinstance(view, Operand) or view.slot != out.slot:
                continue
            if (view is x and same_elements(view, out, out.shape)) or out.size == 1:
                continue
            if overlap(view, out):
                temporary = plan.temporary(out.shape, out.dtype)
                return [
                    Store(temporary, step.value, step.origins),
                    Store(out, temporary, step.origins),
                ]
    return [step]
