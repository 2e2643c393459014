"""Eager operators: their launches are planned for exact sizes, and recorded at the call.

They bypass the lazy graph, which is flushed first if they depend on it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vkarray._compiler.executable import BoundLaunches
from vkarray._compiler.plan import Plan
from vkarray._core import counters
from vkarray._graph.graph import NEVER_COMPUTED, graph_of
from vkarray._graph.launcher import Label
from vkarray._graph.recording import Variable, recorders
from vkarray._graph.shortcut import SingleDispatch
from vkarray._graph.tensors import TensorHooks, TensorType
from vkarray._runtime.stream import REENTERED

_new = object.__new__


class Executable:
    """The planned launches of one eager call.

    Its slots number the arguments, then the results, then the temporaries.
    """

    def __init__(
        self,
        plan: Plan,
        argument_types: Sequence[Any],
        result_types: Sequence[TensorType],
        returned_slots: int | slice,
    ) -> None:
        """`returned_slots` selects what `run` returns: the results, or the `out` argument."""
        self._graph = graph = graph_of(plan.device)
        self._launches = graph.context.pool.retry_after_release(
            lambda: BoundLaunches(plan, len(argument_types))
        )
        self._needs_no_split = all(
            graph.launcher.fits_one_dispatch(*each) for each in self._launches.sizes
        )
        self._label = Label(plan.key.value, (plan.name,))
        self._tensor_arguments = [
            (at, tensor_type)
            for at, tensor_type in enumerate(argument_types)
            if isinstance(tensor_type, TensorType)
        ]
        # The positions of the arguments that it writes.
        self.written = [slot for slot in plan.written if slot < len(argument_types)]
        layouts = [*plan.allocations.values()]
        # The plan allocates the results first, and then the temporaries.
        self._results = [
            (x.bin, tensor_type, x.shape, x.strides)
            for tensor_type, x in zip(result_types, layouts, strict=False)
        ]
        self._temporaries = [layout.bin for layout in layouts[len(result_types) :]]
        self._returned_slots = returned_slots
        self._conversions = plan.conversions
        # For `Signature`, which replaces a frequent call of one dispatch by generated code.
        self.runs = 0
        self.shortcut: Callable[..., Any] | None = None
        self.single_dispatch = None
        launch = self._launches.last
        if (
            launch
            and len(self._launches.sizes) == len(layouts) == len(result_types) == 1
            and self._needs_no_split
            and returned_slots == len(argument_types)
            and not (self.written or plan.repeats or plan.conversions)
            and not (launch.kernel.spills or launch.kernel.may_raise)
        ):
            self.single_dispatch = SingleDispatch(
                plan.op, graph, launch, self._tensor_arguments, self._results[0]
            )

    def run(self, args: Sequence[Any]) -> Any:
        """Allocate the results and record the launches.

        Returns `None` if the caller must retry, because a texture has moved to a buffer or an
        output has snapshots (copy-on-write views) that must be copied first.
        """
        graph = self._graph
        stream = graph.stream
        with stream.lock:  # `Stream.run_exclusive`, inlined for speed
            if stream.busy is not None:
                raise RuntimeError(REENTERED)
            try:
                stream.busy = True
                may_depend = graph.memories or graph.unrecorded or self.written or recorders
                if may_depend and not self._flush_dependencies(args):
                    return None
                # By slot: the object, its device address or scalar value, and its block.
                slots, values, blocks = [*args], [*args], [*args]
                for at, tensor_type in self._tensor_arguments:
                    x = args[at]
                    blocks[at] = block = x._memory.block
                    if x._type is not tensor_type:
                        return None
                    if block is None:
                        raise RuntimeError(NEVER_COMPUTED)
                    values[at] = block.address + x._offset
                for bin, tensor_type, shape, strides in self._results:
                    x = _new(TensorHooks.cls)
                    x._memory = memory = graph.new_memory(bin)
                    x._type = tensor_type
                    x._shape = shape
                    x._strides = strides
                    x._offset = 0
                    slots.append(x)
                    blocks.append(memory.block)
                    values.append(memory.block.address)
                for bin in self._temporaries:
                    slots.append(memory := graph.new_memory(bin))
                    blocks.append(memory.block)
                    values.append(memory.block.address)
                relabel = partial(_with_variables, self._label, args) if recorders else None
                dispatches = self._launches.dispatches(blocks, values, self._label, relabel)
                launcher = graph.launcher
                launcher.record(dispatches if self._needs_no_split else launcher.split(dispatches))
                if self._conversions:
                    counters.count("conversions", self._conversions)
                return slots[self._returned_slots]
            finally:
                stream.busy = None

    def _flush_dependencies(self, args: Sequence[Any]) -> bool:
        """Flush the graph if the call depends on it. Returns False if an output has snapshots."""
        memories, written = [], []
        for at, _ in self._tensor_arguments:
            memories.append(args[at]._memory)
        for at in self.written:
            written.append(memory := args[at]._memory)
            if memory.snapshots:
                return False
        self._graph.flush_if_needed(memories, written)
        return True


def _with_variables(
    label: Label, args: Sequence[Any], scalar_offsets: Sequence[tuple[int, int]]
) -> Label:
    """Add to a label the constants that a replay must update.

    `scalar_offsets` has each scalar argument's slot, and its byte offset in the constants.
    """
    variables = [(at, args[slot]) for slot, at in scalar_offsets if type(args[slot]) is Variable]
    return label._replace(variables=variables) if variables else label
