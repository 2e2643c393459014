"""Running waiting commands: merged where that pays for a compile, else one by one."""

from collections.abc import Hashable, Sequence
from typing import Any

from vkarray._core.caches import remember
from vkarray._dispatch import recording
from vkarray._dispatch.queue import merging
from vkarray._dispatch.queue.graph import Graph
from vkarray._dispatch.queue.merging import Merged
from vkarray._dispatch.queue.value import Slot, Use, Value, slots_of
from vkarray._storage.cell import byte_range

# A chain of small commands is merged once it has been seen this often.
_REPEATS = 12
# A long one, as a loop without reads makes, can take a second to compile.
_LONG, _LONG_REPEATS = 96, 200
# The bookkeeping of a shorter one costs more than merging saves.
_SHORTEST = 3
_STRUCTURES = 1024
# Kept apart from the plans of single operators, which one-off chains would push out.
_verdicts: dict[Hashable, Merged | int] = {}
_sightings: dict[Hashable, int] = {}


def store(roots: Sequence[Value], *, worn: bool = False) -> None:
    """Give each of these values, which have one shape, its block.

    What `worn` ones are made from is as worn as they are, but storing them ends its use.
    """
    while roots := [root for root in roots if root.block is None]:
        graph = Graph(roots)
        if len(graph.values) == 1:
            roots[0].plan.waited_in_vain()
            _store_alone(roots[0])
            return
        merged = _merged(graph, roots, worn=worn)
        if merged is not None:
            for at, result in enumerate(_run(graph, merged)):
                _adopt(roots[at], result)
            return


def consume(root: Value) -> Any:
    """Run a reduction of a waiting value. Returns its result."""
    while _waiting_sources(root):
        graph = Graph([root])
        merged = _merged(graph, [root])
        if merged is not None:
            return _run(graph, merged)[0]
    return root.plan.execute(slots_of(root.args))


def prepare_write(root: Value, target: Use) -> tuple[Any, list[Any]]:
    """Store what must be stored before `root` goes to `target`. Returns a plan, and its slots."""
    slot = Slot(target[0], target[1])
    while _waiting_sources(root):
        graph = Graph([root])
        merged = _merged(graph, [root], writes=True)
        if merged is None:
            continue
        if not any(_clashes(use, target, at in merged.shifted) for use, at in graph.uses.items()):
            _count_evaluation(graph)
            return merged.plan, [*slots_of(graph.inputs), slot]
        for source in _waiting_sources(root):
            store([source])
    return root.plan, [*slots_of(root.args), slot]


def _clashes(use: Use, target: Use, shifted: bool) -> bool:
    """Whether one thread could read what another writes."""
    if use[0] is not target[0] or (use == target and not shifted):
        return False
    start, end = byte_range(use[1], use[2])
    target_start, target_end = byte_range(target[1], target[2])
    return start < target_end and target_start < end


def _waiting_sources(value: Value) -> list[Value]:
    return [arg[0] for arg in value.args if type(arg) is tuple and arg[0].block is None]


def _merged(
    graph: Graph, roots: Sequence[Value], *, writes: bool = False, worn: bool = False
) -> Merged | None:
    """The plan for a graph; or `None`, once more of it has been stored."""
    for value in () if worn else reversed(graph.values):
        if value.evaluations and value not in roots and _is_worn(value):
            store([value], worn=True)
            return None
    key = (graph.key, writes)
    verdict = _verdicts.get(key)
    if verdict is None:
        if not _pays(graph, key):
            for value in graph.values:
                if value is not roots[-1] or not (writes or value.plan.description.reduces):
                    _store_alone(value)
            return None
        verdict = merging.merge(*graph.key, len(graph.inputs), writes=writes)
        remember(_verdicts, key, verdict, _STRUCTURES)
    if isinstance(verdict, int):
        store([graph.values[verdict]], worn=worn)
        return None
    return verdict


def _is_worn(value: Value) -> bool:
    """Whether computing a value once more costs more than storing it."""
    if value.evaluations < 2 and value.live_cell() is None:
        return False
    # An outer difference, say, is made from so few bytes that memory is the slower source.
    graph = Graph([value])
    out = value.plan.description.out
    read = sum(use[2].size * use[2].dtype.itemsize for use in graph.uses)
    steps = sum(merging.weight(each.plan.description.value) for each in graph.values)
    again = read * merging.BYTE_COST + steps * out.size
    return bool(2 * again > out.size * out.dtype.itemsize * merging.BYTE_COST)


def _pays(graph: Graph, key: Hashable) -> bool:
    if recording.current() or any(value.plan.large for value in graph.values):
        return True
    if len(graph.values) < _SHORTEST:
        graph.values[0].plan.waited_in_vain()
        return False
    seen = _sightings.pop(key, 0) + 1
    remember(_sightings, key, seen, _STRUCTURES)
    return seen >= (_LONG_REPEATS if len(graph.values) > _LONG else _REPEATS)


def _run(graph: Graph, merged: Merged) -> list[Any]:
    results: list[Any] = merged.plan.execute(slots_of(graph.inputs))
    _count_evaluation(graph)
    return results


def _count_evaluation(graph: Graph) -> None:
    for value in graph.values:
        value.evaluations += 1


def _store_alone(value: Value) -> None:
    if value.block is not None:
        return
    plan, slots = value.plan, slots_of(value.args)
    if plan.has_target:
        slots.append(plan.queue.allocate(plan.description.out.layout))
    _adopt(value, plan.execute(slots))


def _adopt(value: Value, result: Any) -> None:
    """Give a new tensor's block to the value that it holds."""
    if value.block is not None:  # making room for the tensor stored the value too
        return
    queue = value.plan.queue
    value.hold(result._cell, queue.orphans, value.live_cell())
    queue.waiting.discard(value.cell)
