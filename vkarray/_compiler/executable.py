"""The launches of one call at concrete sizes, for operators that bypass the lazy graph.

A slot is the number by which a plan refers to one tensor's memory. A call's arguments take the
first slots, and the plan's allocations the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from vkarray._compiler import fusion, glsl, kernels
from vkarray._compiler.plan import Plan
from vkarray._compiler.steps import Launch


def _tuple_getter(indices: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """Like `itemgetter`, but it returns a sequence for zero or one index too."""
    if len(indices) > 1:
        return itemgetter(*indices)
    return itemgetter(slice(indices[0], indices[0] + 1 or None) if indices else slice(0))


class BoundLaunches:
    """A plan's launches, with all constants packed except for addresses and scalar arguments."""

    def __init__(self, plan: Plan, arguments: int) -> None:
        self.sizes: list[tuple[int, int]] = []  # the workgroups and the cost of each launch
        self.last: kernels.CompiledLaunch | None = None
        lowered = [list(fusion.lower(plan, step)) for step in plan.steps]  # may add temporaries
        self._op, self._device = plan.op, plan.device
        self._slots = arguments + len(plan.allocations)
        # Addresses of views and encoded scalars are derived from the call's arguments. Each is
        # computed once per call, and appended to `values` in `dispatches`.
        self._derived_indices: dict[tuple[int, Any], int] = {}
        self._derived: list[tuple[int, Callable[[Any], Any]]] = []
        bound = [[self._bind(x) for x in launches] for launches in lowered]
        # Consecutive launches, with the values of `p.step` for which they run.
        self._segments: list[tuple[list[Any], range]] = []
        next_index = 0
        # The last, empty block collects the launches after the last repeated one.
        for repeated_indices, step_values in (
            *plan.repeats,
            (range(len(bound), len(bound)), range(0)),
        ):
            once = [x for each in bound[next_index : repeated_indices.start] for x in each]
            repeated = [x for at in repeated_indices for x in bound[at]]
            self._segments += [
                each for each in ((once, range(1)), (repeated, step_values)) if each[0]
            ]
            next_index = repeated_indices.stop

    def _derived_index(self, slot: int, key: Any, derive: Callable[[Any], Any]) -> int:
        """The index in `values` at which `derive(values[slot])` will be stored."""
        if (slot, key) not in self._derived_indices:
            self._derived_indices[slot, key] = self._slots + len(self._derived)
            self._derived.append((slot, derive))
        return self._derived_indices[slot, key]

    def _bind(self, launch: Launch) -> tuple[Any, ...]:
        """What `dispatches` needs of a launch, as the tuple that it unpacks."""
        self.last = compiled = kernels.compiled(self._op, self._device, launch)
        indices = [
            self._derived_index(x.slot, x.offset, int(x.offset).__add__) if x.offset else x.slot
            for x in compiled.buffers
        ]
        offsets = compiled.constants.offsets[len(indices) :]
        for x in compiled.scalars:
            indices.append(
                self._derived_index(x.slot, x.dtype.name, glsl.encoder(self._op, x.dtype))
            )
        indices += [-1] * launch.is_repeated  # `p.step` is the last of `values`
        per_call_format, prepacked_format = compiled.constants.split_formats(len(indices))
        self.sizes.append((compiled.groups, compiled.cost))
        return (
            compiled.kernel,
            per_call_format.pack,
            _tuple_getter(indices),
            prepacked_format.pack(*compiled.constant_values),
            compiled.groups,
            compiled.cost,
            _tuple_getter(compiled.writes),
            _tuple_getter(compiled.reads),
            [(x.slot, at) for x, at in zip(compiled.scalars, offsets, strict=False)],
        )

    def dispatches(
        self, blocks: list[Any], values: list[Any], label: Any, relabel: Any = None
    ) -> Iterator[Any]:
        """Yield the dispatches one at a time, so that the device can start on the first at once.

        `blocks` and `values` are indexed by slot. `values` holds each tensor's address and each
        scalar, and is modified. If given, `relabel` makes each launch's label from a list of (slot,
        byte offset in the constants) for its scalars.
        """
        for slot, derive in self._derived:
            values.append(derive(values[slot]))
        values.append(0)
        for launches, step_values in self._segments:
            for step in step_values:
                values[-1] = step
                for (
                    kernel,
                    pack,
                    per_call_values,
                    prepacked,
                    groups,
                    cost,
                    written,
                    read,
                    scalar_offsets,
                ) in launches:
                    if relabel:
                        label = relabel(scalar_offsets)
                    constants = pack(*per_call_values(values)) + prepacked
                    yield kernel, constants, groups, cost, written(blocks), read(blocks), label
