"""Records dispatches in the command stream. It splits long ones, and times or logs them."""

import itertools
import math
import struct
import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from vkarray._core.callers import Line
from vkarray._core.shapes import ceil_div
from vkarray._runtime import profiling
from vkarray._runtime.block import Block
from vkarray._runtime.device import Device, context
from vkarray._runtime.encoder import Kernel

# The approximate cost limit of one dispatch, in bytes of memory traffic: a few tenths of a second
# on a small GPU. Desktop drivers reset a device that spends 2 s on one dispatch.
_MAX_DISPATCH_COST = 1 << 33
# A discrete GPU's speed scales with its memory size, so its limit is at least this times that.
_DISCRETE_COST_PER_HEAP_BYTE = 0.5

_active_profiles = profiling.active.get


class Label(NamedTuple):
    """How a profile describes a dispatch. Consecutive dispatches with one label are one event."""

    key: str  # the dispatch key, such as "buffer"
    operators: tuple[str, ...]  # the names of the operators that were fused into it
    # For a capture: the byte offset and the `Variable` of each constant that changes at a replay.
    variables: Sequence[tuple[int, Any]] = ()
    nodes: tuple[int, ...] = ()  # where those operators are in their graph, if they have one


# (kernel, push constants, workgroup count, cost, blocks written, blocks read, label). It is a plain
# tuple because generated code builds one for every launch.
Dispatch: TypeAlias = tuple[Kernel, bytes, int, int, Sequence[Block], Sequence[Block], Label]


class Launcher:
    """Call every method from inside `Stream.run_exclusive`."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.recorder: Any = None  # logs each dispatch, while a capture records
        # While a profile is open: the user's line that added each of the graph's nodes, by index.
        self.node_lines: dict[int, Line] = {}
        self.context = ctx = context(device)
        self._dispatch = ctx.stream.dispatch
        heap_cost = (
            int(ctx.heap.size * _DISCRETE_COST_PER_HEAP_BYTE) if device.kind == "discrete" else 0
        )
        self.max_cost = max(_MAX_DISPATCH_COST, heap_cost)
        self._max_groups = math.prod(device.limits["maxComputeWorkGroupCount"])

    def fits_one_dispatch(self, groups: int, cost: int) -> bool:
        return cost <= self.max_cost and groups <= self._max_groups

    def split(self, dispatches: Iterable[Dispatch]) -> list[Dispatch]:
        """Split each long dispatch into ranges of workgroups.

        This is safe because workgroups never wait for one another.
        """
        return [part for each in dispatches for part in self._split_one(each)]

    def _split_one(self, dispatch: Dispatch) -> list[Dispatch]:
        kernel, constants, groups, cost, *blocks_and_label = dispatch
        part_count = max(
            min(round(cost / self.max_cost), groups), ceil_div(groups, self._max_groups)
        )
        if part_count <= 1:
            return [dispatch]
        groups_per_part, parts = ceil_div(groups, part_count), []
        # Parts run one after another, so make each a whole number of waves over the cores.
        cores = self.device._capabilities.cores
        if groups_per_part >= 4 * cores:
            groups_per_part -= groups_per_part % cores
        # The constants end with the range of workgroups to run.
        without_range = constants[: -kernel.group_range.size]
        for first in range(0, groups, groups_per_part):
            part_groups = min(groups_per_part, groups - first)
            with_range = without_range + kernel.group_range.pack(first, first + part_groups)
            parts.append(
                (kernel, with_range, part_groups, cost * part_groups // groups, *blocks_and_label)
            )
        return parts  # type: ignore[return-value]

    def record(
        self,
        dispatches: Iterable[Dispatch],
        caller: threading.Thread | None = None,
        nodes_done: int | None = None,
        timed: bool = True,
    ) -> None:
        """Record dispatches. Their device errors go to `caller`, by default the current thread.

        `nodes_done` says that they are of one node that runs unfused, and gives its place from 1.
        """
        if _active_profiles() and timed:
            for _, group in itertools.groupby(dispatches, lambda each: id(each[-1])):
                same_label = list(group)
                label = same_label[0][-1]
                key, names = label.key, label.operators
                nodes = (nodes_done - 1,) if nodes_done else label.nodes
                lines = [self.node_lines[node] for node in nodes if node in self.node_lines]
                with profiling.timed(self.context.stream, "+".join(names), key, names, lines):
                    self.record(same_label, caller, timed=False)
            return
        for dispatch in dispatches:
            kernel, constants, groups, cost, writes, reads, _ = dispatch
            if kernel.may_raise:
                self.context.device_errors.set_caller(caller)
            if kernel.spills:
                self._record_spilled(dispatch)
            else:
                self._dispatch(kernel, constants, groups, cost, writes, reads)
            if self.recorder is not None:
                self.recorder.log(dispatch)

    def _record_spilled(self, dispatch: Dispatch) -> None:
        """Upload constants that exceed the push constant limit to a block, and push its address."""
        kernel, constants, groups, cost, writes, reads, _ = dispatch
        pool = self.context.pool
        block = pool.take(pool.buffers(len(constants)))
        try:
            self.context.transfers.update(block, constants, len(constants))
            address = struct.pack("<Q", block.address)
            self._dispatch(kernel, address, groups, cost, writes, (*reads, block))
        finally:
            block.bin.free.append(block)
