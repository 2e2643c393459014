"""Generates the end of a lazy call: the Python that makes its result and appends its node.

A loop repeats its calls, so a `Structure` remembers its `successor`: the node that last followed
it. A call that matches the successor appends itself without `Graph.append` and without the lock.

That is safe because it tests and changes the graph in one line, which has no call and makes no
container. Python therefore runs no other thread, signal handler, finalizer or debugger inside it.
"""

import sys
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from vkarray._compiler.trace import Trace
from vkarray._core import activity
from vkarray._graph import recording
from vkarray._graph.graph import RUN_NOW, Graph
from vkarray._graph.structure import Operation
from vkarray._graph.tensors import NO_MEMORY, Memory, TensorHooks, TensorType

_HAS_GIL: bool = getattr(sys, "_is_gil_enabled", lambda: True)()


class Node(NamedTuple):
    """A call's values, as Python expressions."""

    memories: Sequence[str]  # local variables, one for each tensor
    arguments: str  # the tuple of its entries in `Graph.arguments`
    result_bytes: str  # "0" if it writes `out`


def write_result(
    trace: Trace, result_type: TensorType, shape: str, strides: str, size: str
) -> None:
    """Write the code that makes `out`, a tensor whose `memory` has no block or slot yet."""
    trace.write(f"memory = {trace.name(Memory)}()")
    trace.write(f"memory.block = None; memory.size = {size}; memory.snapshots = ()")
    trace.write(f"out = {trace.name(object.__new__)}({trace.name(TensorHooks.cls)})")
    trace.write(f"out._type = {trace.name(result_type)}; out._memory = memory")
    trace.write(f"out._shape = {shape}; out._strides = {strides}; out._offset = 0")
    trace.write(f"references = {trace.name(weakref.ref)}(memory),")


def write_append(
    trace: Trace, graph: Graph, operation: Operation, node: Node, *, is_lazy: bool, on_retry: str
) -> None:
    """Write the code that appends a node and returns `out`, which must be defined already.

    It returns the expression `on_retry` instead if `Graph.append` refuses the node.
    """
    trace.write(f"graph = {trace.name(graph)}; arguments = {node.arguments}")
    if is_lazy and not operation.may_raise and _HAS_GIL:
        trace.write(_append_if_successor(trace, graph, operation, node))
    memories = node.memories or [trace.name(NO_MEMORY)]
    first, second, *others = memories if len(memories) > 1 else [*memories] * 2
    call = (
        f"graph.append({trace.name(operation)}, {first}, {second}, "
        f"({''.join(f'{x}, ' for x in others)}), arguments, "
        f"{node.result_bytes if is_lazy else trace.name(RUN_NOW)}, out, "
        f"{'references' if operation.result_type else '()'})"
    )
    trace.write(f"return out if {call} else {on_retry}")


def _append_if_successor(trace: Trace, graph: Graph, operation: Operation, node: Node) -> str:
    """The line that does what `Graph.append` would, if the call needs none of its special cases."""
    stream = trace.name(graph.stream)
    tests = [
        f"(node := graph.structure.successor).operation is {trace.name(operation)}",
        *(f"{x}.slot - graph.first_slot == node.slots[{n}]" for n, x in enumerate(node.memories)),
        f"graph.budget >= {node.result_bytes}",
        f"{stream}.busy is None and {stream}.poisoned_lock is None",
        f"not {trace.name(recording.recorders)} and not {trace.name(activity.open_profiles)}",
    ]
    steps = ["graph.arguments += arguments", "graph.structure = node"]
    if operation.result_type:
        steps += [
            f"graph.budget -= {node.result_bytes}",
            "memory.slot = graph.first_slot + node.written_slot",
            "graph.memories += references",
        ]
    else:
        out_type = trace.name(operation.out_type)
        tests.append(f"out._type is {out_type} and not {node.memories[-1]}.snapshots")
    return f"if {' and '.join(tests)}: {'; '.join(steps)}; return out"
