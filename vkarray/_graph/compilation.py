"""Graph compilation: trace the operators on symbolic sizes, fuse them, and generate a launcher.

A `Structure` is a graph without its sizes. Its "variants" are its compiled executables, each with
guards on the sizes. Its `hits` count the runs that found no variant. `memories` is indexed by slot,
and has a weak reference for each result: if that is dead, the result is not stored. `arguments` is
flat, with a shape, strides and an offset for each tensor, and one entry otherwise.
"""

import functools
import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from vkarray._compiler import binding, fusion, memoizing
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._compiler.symbolic import Shapes, inputs
from vkarray._compiler.trace import Trace
from vkarray._core import activity, counters
from vkarray._core.errors import DeviceLostError, VulkanError
from vkarray._core.shapes import Shape
from vkarray._graph.launcher import Label, Launcher
from vkarray._graph.structure import Structure
from vkarray._graph.tensors import TensorType
from vkarray._storage import layout as layouts
from vkarray._storage.layout import Layout

# A compile takes as long as thousands of launches, so small graphs run unfused at first.
# Compile at once if an operand has this many elements.
LARGE_ELEMENTS = 1 << 16
# Compile at the second run if a block is this large, because loops over small views of large arrays
# tend to be long.
_LARGE_BLOCK_BYTES = 256 << 10
# Compile any other graph after this many runs, or after more if it has many nodes.
_MIN_HITS = 12
_LONG_GRAPH_NODES, _MIN_HITS_IF_LONG = 96, 64
# Once a structure has this many variants, large operands no longer trigger an early compile.
_MAX_EARLY_VARIANTS = 4
# The hit count of a structure that failed to compile.
NEVER_COMPILE = -(1 << 60)


def should_compile(
    structure: Structure, memories: Sequence[Any], arguments: Sequence[Any], capturing: bool
) -> bool:
    """Whether to fuse and compile a graph, rather than run its nodes one by one."""
    if structure.hits < 0:  # NEVER_COMPILE, plus the runs since
        return False
    if capturing or structure.length == 1 or structure.hits >= _MIN_HITS_IF_LONG:
        return True
    if structure.hits >= _MIN_HITS and structure.length <= _LONG_GRAPH_NODES:
        return True
    if len(structure.variants) >= _MAX_EARLY_VARIANTS:
        return False
    if structure.hits > 1 and any(_block_bytes(each) >= _LARGE_BLOCK_BYTES for each in memories):
        return True
    return any(_max_elements(node, arguments) >= LARGE_ELEMENTS for node in structure.nodes())


def _block_bytes(memory: Any) -> int:
    return 0 if type(memory) is weakref.ref or not memory.block else int(memory.block.bin.size)


def _max_elements(node: Structure, arguments: Sequence[Any]) -> int:
    """The element count of a node's largest operand or shape argument."""
    sizes, at = [1], node.first_argument
    for arg_type in node.operation.argument_types:
        if isinstance(arg_type, TensorType) or (
            arg_type == "shape" and type(arguments[at]) is tuple
        ):
            sizes.append(math.prod(arguments[at]))
        at += 3 if isinstance(arg_type, TensorType) else 1
    return max(sizes)


def try_compile(
    launcher: Launcher, structure: Structure, memories: Sequence[Any], arguments: Sequence[Any]
) -> Callable[..., Any] | None:
    """`compile_graph`, or `None` with a warning if the graph can still run unfused."""
    try:
        with activity.span("compile"):
            return launcher.context.pool.retry_after_release(
                lambda: compile_graph(launcher, structure, memories, arguments)
            )
    except VulkanError as error:
        if structure.length == 1 or isinstance(error, DeviceLostError):
            raise
        structure.hits = NEVER_COMPILE
        warnings.warn(f"A graph runs without fusion: {error}", RuntimeWarning, stacklevel=3)
        return None
    except Exception:  # a compiler bug must not make every later flush fail
        structure.hits = NEVER_COMPILE if structure.length > 1 else 0
        raise


def compile_graph(
    launcher: Launcher, structure: Structure, memories: Sequence[Any], arguments: Sequence[Any]
) -> Callable[..., Any]:
    """Compile an executable: a function `(memories, arguments, allocate)` that returns dispatches.

    The executable has guards on the sizes and on which results are live. If one fails, it returns
    `None` and has no effect.
    """
    trace, nodes = Trace(on_miss="None"), structure.nodes()
    plan = Plan("", nodes[0].operation.key, launcher.device, len(memories))
    plan.specialize_strides = len(nodes) > 1
    # For each live slot, the expression for its memory in the generated code.
    memory_code = {slot: f"memories[{slot}]" for slot in range(len(memories))}
    for slot in (node.written_slot for node in nodes if node.operation.result_type):
        if memories[slot]() is None:
            trace.require(f"{memory_code.pop(slot)}() is None")
        else:
            trace.require(f"(m{slot} := {memory_code[slot]}()) is not None")
            memory_code[slot] = f"m{slot}"

    # The layout of each slot's entire memory, where a tensor that is not a view has shown it.
    whole_layouts: dict[int, Layout] = {}
    for node_index, node in enumerate(nodes):
        operation, slots, at = node.operation, iter(node.slots), node.first_argument
        args: list[Any] = []
        shapes = Shapes(trace)
        for arg_type in operation.argument_types:
            if isinstance(arg_type, TensorType):
                slot = next(slots)
                whole_layout = plan.allocations.get(slot) or whole_layouts.get(slot)
                if arg_type.whole and whole_layout:
                    shapes.note(whole_layout.shape)
                    args.append(Operand.of(slot, whole_layout))
                else:
                    shape = shapes.read(f"arguments[{at}]", arguments[at])
                    memory = memories[slot]
                    args.append(
                        _operand(trace, arg_type, slot, shape, whole_layout, memory, arguments, at)
                    )
                if arg_type.whole:
                    whole_layouts[slot] = args[-1].layout
            elif isinstance(arg_type, str):  # a size argument
                args.append(inputs(trace, f"arguments[{at}]", arguments[at]))
            else:  # a number, whose value is read only at the launch
                args.append(None)
            at += 3 if isinstance(arg_type, TensorType) else 1
        first_step = len(plan.steps)
        operation.add_to(plan, args, node.first_argument, node.written_slot)
        for step in plan.steps[first_step:]:
            step.origins = frozenset([node_index])  # the nodes to name in a profile

    @functools.cache
    def label(origins: frozenset[int]) -> Label:
        indices = tuple(sorted(origins))
        operations = [nodes[node_index].operation for node_index in indices]
        names = tuple(each.name for each in operations)
        return Label(operations[-1].key.value, names, nodes=indices)

    launches = fusion.schedule(plan, live=memory_code.keys() & plan.allocations.keys())
    dispatches = binding.write_dispatches(trace, plan, launches, memory_code, label, launcher)
    if plan.conversions:
        trace.write(f"{trace.name(counters.count)}('conversions', {plan.conversions})")
    trace.write(f"return {dispatches}")
    memoizing.reuse_static_values(trace, arguments)
    return trace.function("memories, arguments, allocate")


def _operand(
    trace: Trace,
    arg_type: TensorType,
    slot: int,
    shape: Shape,
    whole_layout: Layout | None,
    memory: Any,
    arguments: Sequence[Any],
    at: int,
) -> Operand:
    """A symbolic operand whose shape, strides and offset are `arguments[at : at + 3]`."""
    if arg_type.whole:
        return Operand.of(
            slot, layouts.contiguous(arg_type.device, shape, arg_type.dtype, arg_type.storage)
        )
    strides = inputs(trace, f"arguments[{at + 1}]", arguments[at + 1])
    offset = inputs(trace, f"arguments[{at + 2}]", arguments[at + 2], low=0)
    layout = Layout(
        arg_type.device,
        shape,
        strides,
        arg_type.dtype,
        arg_type.storage,
        overlapping=arg_type.overlapping,
    )
    if whole_layout:
        layout.capacity = whole_layout.capacity
    else:
        layout.capacity = inputs(trace, f"memories[{slot}].block.bin.size", memory.block.bin.size)
    return Operand(slot, layout, shape, strides, arg_type.dtype, offset)
