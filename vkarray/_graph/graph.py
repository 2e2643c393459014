"""A device's lazy graph: the operator calls that are not recorded yet, and when to flush them.

A flush compiles the graph into fused kernels, or reuses a "variant": an executable for the same
structure whose guards on the sizes hold. It then records the dispatches in the command stream.
"""

import math
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from vkarray._core import activity, callers, settings
from vkarray._core.errors import OutOfMemoryError, VulkanError
from vkarray._graph import compilation, nodewise, recording
from vkarray._graph.launcher import Dispatch, Launcher
from vkarray._graph.structure import MAX_LENGTH, MAX_STRUCTURES, Operation, Structure, Structures
from vkarray._graph.tensors import NO_MEMORY, Memory, TensorBase, resolve
from vkarray._runtime.block import Bin, Block
from vkarray._runtime.device import Device, context
from vkarray._runtime.stream import REENTERED

# Pass this as a node's `result_bytes` to make it run immediately.
RUN_NOW = math.inf
# Lazy results may total this many bytes before the device's free memory is checked.
_UNCHECKED_BYTES = 4 << 20
# The graph keeps its operands alive. To bound memory use, it is flushed once this many large blocks
# have been allocated outside it.
_MAX_LARGE_BLOCKS = 3
_LARGE_BLOCK_BYTES = 256 << 10
_MAX_VARIANTS = 32
# Where sizes vary at random, a graph needs a variant for each combination of its statements' sizes.
# So once it has this many, its first statement becomes a graph of its own.
_MAX_VARIANTS_IF_LONG = 8

NEVER_COMPUTED = (
    "The tensor's values were never computed: its call failed after it had returned, or the "
    "collector had already found the tensor unreachable"
)

_weak_ref = weakref.ref
_profiles, _active_profiles = activity.open_profiles, activity.active_profiles.get
_recorders = recording.recorders


class Graph:
    """Pending nodes in call order. Writes are nodes too, so the scheduler sees all aliasing.

    The graph consists of its interned `structure`, the memory in each slot, and a flat list of
    every node's shapes, strides, offsets and numbers. A flush records the work whose results can
    still be read.

    Python raises KeyboardInterrupt only at calls and loops, so related state is updated in runs of
    statements that have neither. Call every method except `append`, `flush` and `resolve_masked`
    from inside `Stream.run_exclusive`.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self.context = context(device)
        self.stream = self.context.stream
        self.launcher = Launcher(device)
        self.structures = Structures()
        self.fuses = settings.switch("VKARRAY_FUSE", default=True)
        self.masked: list[weakref.ref[Any]] = []  # `x[mask]` results of unknown length
        self.replays = 0  # the number of capture replays so far
        self.structure = self.structures.root
        self.memories: list[Any] = []  # by slot: an input's memory, or a weakref to a result's
        self.arguments: list[Any] = []
        # Slot numbers keep rising from one graph to the next, so stale ones need no clearing.
        self.first_slot = 0
        self._pool, self._heap = self.context.pool, self.context.heap
        self._lend = self._pool.lend
        self.budget: float = 0  # bytes of lazy results before `_prepare` runs; -1 forces it
        self._large_block_count = 0
        # The thread that added the nodes that may report a device error.
        self._caller: threading.Thread | None = None
        # An interrupted flush resumes from this state.
        self._nodes_done: int | None = None  # set while nodes run unfused
        self.unrecorded: Sequence[Dispatch] = ()  # bound to memory, but not yet in the stream
        # These two keep the blocks of the unrecorded dispatches alive.
        self._held_operands: Sequence[Any] = ()
        self._held_owners: list[Any] = []

    def append(
        self,
        operation: Operation,
        first: Memory,
        second: Memory,
        others: tuple[Memory, ...],
        arguments: tuple[Any, ...],
        result_bytes: float,
        out: TensorBase,
        references: tuple[weakref.ref[Memory], ...],
    ) -> bool:
        """Add a node that writes `out`. If that is its result, `references` has its memory.

        The first two operands' memories are separate arguments, because a loop would take a fifth
        of a call's time. A node with one tensor repeats it, and one with none passes `NO_MEMORY`.
        Returns false if the caller must retry, because `out` has moved to a buffer or has
        snapshots (copy-on-write views) that must be copied first.
        """
        stream = self.stream
        lock = stream.lock
        try:  # `Stream.run_exclusive`, inlined: even a `with` would take a tenth of a call's time
            lock.acquire()
            busy = stream.busy
            if busy is not None and busy != operation.name:  # `busy` may name an allowed operator
                raise RuntimeError(REENTERED)
            try:
                stream.busy = True
                if not references and (
                    out._type is not operation.out_type or out._memory.snapshots
                ):
                    return False
                self.budget -= result_bytes
                run_now = False
                is_special = operation.may_raise or _recorders or _profiles or stream.poisoned_lock
                if self.budget < 0 or self.structure.wants_flush or is_special:
                    run_now = self._prepare(operation, (first, second, *others), result_bytes)
                base, parent = self.first_slot, self.structure
                a = first.slot - base  # negative if it has no slot in this graph yet
                if a < 0:
                    a = self._slot(first)
                b = second.slot - base
                if b < 0:
                    b = self._slot(second)
                other_slots = self._slots(others) if others else ()
                slot = len(self.memories)
                try:
                    structure = parent.children[operation, a, b, other_slots, slot]
                except KeyError:
                    structure = self.structures.extend(parent, (operation, a, b, other_slots, slot))
                if slot == parent.slot_count and slot:
                    parent.successor = structure
                if references:
                    out._memory.slot = base + slot
                    self.memories += references
                self.arguments += arguments
                self.structure = structure
                if run_now:
                    self._run_only_node()
                return True
            except BaseException:
                self.budget = -1  # it may have added slots, of which a successor would not know
                raise
            finally:
                stream.busy = busy
        finally:
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:  # Ctrl-C interrupted `acquire`
                pass

    def _slots(self, memories: Sequence[Memory]) -> tuple[int, ...]:
        slots: tuple[int, ...] = ()
        for memory in memories:
            slot = memory.slot - self.first_slot
            slots += (slot if slot >= 0 else self._slot(memory),)
        return slots

    def _slot(self, memory: Memory) -> int:
        """Find or assign a memory's slot.

        Slots belong to blocks, because a capture's proxy shares its argument's block.
        """
        block = memory.block
        if block is None:
            if memory is NO_MEMORY:
                return -1
            raise RuntimeError(NEVER_COMPUTED)
        slot: int = block.slot
        if slot < self.first_slot:
            slot = self.first_slot + len(self.memories)
            self.memories += (memory,)
        memory.slot = block.slot = slot
        return slot - self.first_slot

    def _prepare(
        self, operation: Operation, memories: Sequence[Memory], result_bytes: float
    ) -> bool:
        """Flush if needed before adding a node. Returns whether the node must run immediately."""
        if self.stream.poisoned_lock:  # the device was lost while this thread waited for it
            self.stream.poisoned_lock.__enter__()
        if _recorders:
            recording.note_use(self.device, memories)
        structure = self.structure
        thread = threading.current_thread() if operation.may_raise else None
        if (
            structure.is_full
            # A node without a result writes `out`. Keep consecutive writes in one graph.
            or (structure.wants_flush and operation.result_type)
            or (thread and structure.may_raise and thread is not self._caller)
            or self._nodes_done is not None
            or self.unrecorded
        ):
            self._flush()
            if self.budget >= 0:  # with no lazy results to add up, the true budget is cheap to find
                self.budget = self._unreserved_bytes() - result_bytes
        run_now = (
            not self.fuses
            or result_bytes == RUN_NOW
            or (self.budget < 0 and not self._has_room(result_bytes))
        )
        if run_now:
            self._flush()
            self.budget = -1
        self._caller = thread or self._caller
        if _profiles:
            self.launcher.node_lines[self.structure.length] = callers.user_line()
        return run_now

    def _has_room(self, result_bytes: float) -> bool:
        """Whether all lazy results and `result_bytes` more should fit in device memory.

        If not, the node runs immediately, so that its own call raises any out-of-memory error.
        """
        lazy = [each() for each in self.memories if type(each) is _weak_ref]
        sizes = [result_bytes, *(each.size for each in lazy if each is not None)]
        self.budget = self._unreserved_bytes() - sum(sizes)
        if self.budget < 0:
            _, cached_bytes = self._pool.usage()
            self.budget += cached_bytes
        fits = self.budget >= 0 and len(sizes) + 1 < self._heap.allocations_left
        if self._heap.allocations_left <= MAX_LENGTH:
            self.budget = -1
        return fits

    def _unreserved_bytes(self) -> int:
        return self._heap.size * 9 // 10 - self._pool.reserved

    def _run_only_node(self) -> None:
        """Run the graph's only node. If that fails before any dispatch, discard the node."""
        before = self.stream.dispatches
        try:
            self._flush()
        except BaseException:
            if self.stream.dispatches == before:
                self._reset(dispatches=[])
                self._record_dispatches()
            raise

    def flush(self) -> None:
        """Record all work whose result can still be read."""
        if self.masked:
            self.resolve_masked(kept=0)
        stream = self.stream
        if not (self.memories or self.unrecorded or stream.busy or stream.poisoned_lock):
            return
        with stream.lock:
            if stream.busy is not None:
                raise RuntimeError(REENTERED)
            if self.memories or self.unrecorded:
                try:
                    stream.busy = True
                    self._flush()
                finally:
                    stream.busy = None

    def resolve_masked(self, kept: int) -> None:
        """Read the lengths of all masked tensors but the latest `kept`."""
        with self.stream.lock:
            unresolved = [x for each in self.masked if (x := each()) is not None and x._type.masked]
            for x in unresolved[: max(len(unresolved) - kept, 0)]:
                resolve(x)
            self.masked = [
                each for each in self.masked if (x := each()) is not None and x._type.masked
            ]

    def flush_if_needed(self, memories: Sequence[Memory], written: Sequence[Memory] = ()) -> None:
        """Flush if a command outside the graph, on these memories, depends on a pending node."""
        if _recorders:
            recording.note_use(self.device, memories)
        first_slot, written_mask = self.first_slot, self.structure.written_mask
        needed = bool(self.unrecorded)
        for memory in memories:
            block = memory.block
            if block is None:
                needed = True
                # Renew the weak reference, because the collector clears it before a finalizer runs.
                if memory.slot >= first_slot:
                    self.memories[memory.slot - first_slot] = _weak_ref(memory)
            elif block.slot >= first_slot and (
                written_mask >> block.slot - first_slot & 1 or memory in written
            ):
                needed = True
        if needed:
            self._flush()
            if any(memory.block is None for memory in memories):
                raise RuntimeError(NEVER_COMPUTED)

    def flush_for_host_read(self, memory: Memory) -> None:
        """`flush_if_needed`, and also whatever could raise a device-side error at this read."""
        self.flush_if_needed((memory,))
        if self.structure.may_raise:
            self._flush()

    @property
    def may_raise(self) -> bool:
        """Whether some kernel, lazy or recorded, may have an error for the next read."""
        return self.structure.may_raise or self.context.device_errors.may_raise

    def source_of_element(self, memory: Memory) -> tuple[Memory, int] | None:
        """For a lazy `x[i]` of one element, the memory and byte offset to read it from directly.

        Returns `None` for any other node, or if the graph writes to the source.
        """
        node, slot = self.structure, memory.slot - self.first_slot
        while node.length and node.written_slot != slot:
            node = node.parent
        if not node.length or not node.operation.reads_element or self._nodes_done is not None:
            return None
        source = self.memories[node.slots[0]]
        if self.structure.written_mask >> node.slots[0] & 1:
            return None
        # The node's entries are the source's shape, strides and byte offset, then the index.
        offset, element_index = self.arguments[node.first_argument + 2 : node.first_argument + 4]
        return source, offset + element_index * node.operation.argument_types[0].itemsize

    def new_memory(self, bin: Bin) -> Memory:
        """Allocate memory for a command outside the graph."""
        block = (
            bin.free.pop(bin.reuse_index)
            if bin.free and not self.memories
            else self._take_block(bin)
        )
        if _recorders:
            recording.note_allocation(self.device, block)
        memory = Memory()
        memory.block = block
        memory.owner = self._lend(block)
        memory.slot = -1
        memory.snapshots = ()
        return memory

    def _take_block(self, bin: Bin) -> Block:
        self.budget -= bin.size if self.memories else 0
        if bin.size >= _LARGE_BLOCK_BYTES and self.memories:
            self._large_block_count += 1
        if self._large_block_count > _MAX_LARGE_BLOCKS:
            self._flush()
        try:
            return self._pool.take(bin)
        except OutOfMemoryError:
            if not self.memories:
                raise
            self._flush()  # this frees the operands that only the graph keeps alive
            return self._pool.take(bin)

    def _allocate(self, memory: Memory | None, bin_key: Any) -> Block:
        """The allocator that executables call, for a result or (with `None`) for a temporary.

        `bin_key` is a buffer's size in bytes, or an image's item size and extents.
        """
        if memory is not None and memory.block is not None:  # left by an interrupted flush
            self._held_owners.append(memory.owner)
            return memory.block  # type: ignore[no-any-return]
        bin = self._pool.by_size.get(bin_key) or self._pool.bin_of(bin_key)
        block = bin.free.pop(bin.reuse_index) if bin.free else self._pool.grow(bin)
        owner = self._lend(block)
        self._held_owners += (owner,)
        if memory is not None:
            memory.block = block
            memory.owner = owner
            block.slot = memory.slot
        if _recorders:
            recording.note_allocation(self.device, block)
        return block

    def _flush(self) -> None:
        if self.unrecorded:
            self._record_dispatches()
        structure, memories = self.structure, self.memories
        try:
            dispatches = None
            if structure.variants and self._nodes_done is None and not _active_profiles():
                dispatches = structure.variants[0](memories, self.arguments, self._allocate)
            if dispatches is None:
                dispatches = self._bind_or_run_unfused()
        except BaseException:
            if not self.unrecorded:
                self._held_owners = []
            raise
        structure.last_use = self.first_slot
        self._reset(dispatches)
        self._record_dispatches()
        if self.structures.count > MAX_STRUCTURES:
            self.structures.trim()

    def _reset(self, dispatches: list[Dispatch]) -> None:
        """Start an empty graph, and leave the old one's dispatches for `_record_dispatches`."""
        self.first_slot += len(self.memories)
        self.unrecorded = dispatches
        self._held_operands = self.memories
        self.structure = self.structures.root
        self.memories = []
        self.arguments = []
        self._nodes_done = None
        self._large_block_count = 0
        self.budget = -1

    def _record_dispatches(self) -> None:
        """Record the bound dispatches. After an interruption, none is lost or recorded twice."""
        before = self.stream.dispatches
        try:
            self.launcher.record(self.unrecorded, self._caller, self._nodes_done)
        except BaseException:
            self.unrecorded = self.unrecorded[self.stream.dispatches - before :]
            raise
        self.unrecorded = self._held_operands = ()
        self._held_owners = []
        if self.fuses and self._nodes_done is None and self._heap.allocations_left > MAX_LENGTH:
            self.budget = _UNCHECKED_BYTES

    def _bind_or_run_unfused(self) -> list[Dispatch]:
        """Return the fused graph's dispatches. If it is not compiled, run it unfused instead."""
        structure, memories, dispatches = self.structure, self.memories, None
        if _active_profiles():
            _keep_alive = nodewise.keep_unread_results(structure, memories, self.first_slot)
        if structure.length and self._nodes_done is None:
            dispatches = self._bind(structure, memories, self.arguments)
        if dispatches is None:
            self._run_unfused()
        return dispatches or []

    def _bind(
        self, structure: Structure, memories: Sequence[Any], arguments: Sequence[Any]
    ) -> list[Dispatch] | None:
        """The dispatches of a matching or newly compiled variant, or `None` to run unfused."""
        variants = structure.variants
        for variant in variants:
            dispatches: list[Dispatch] | None = variant(memories, arguments, self._allocate)
            if dispatches is not None:
                if variant is not variants[0]:
                    structure.variants = [variant, *(x for x in variants if x is not variant)]
                return dispatches
        structure.hits += 1
        capturing = self.launcher.recorder is not None
        if not compilation.should_compile(structure, memories, arguments, capturing):
            return None
        if len(variants) >= _MAX_VARIANTS_IF_LONG and structure.end_after_first_statement():
            return None
        # The trace guards on which results are live, so keep them alive until its first run.
        _keep_alive = [each() for each in memories if type(each) is _weak_ref]
        compiled = compilation.try_compile(self.launcher, structure, memories, arguments)
        if compiled is None:
            return None
        structure.variants, structure.hits = [compiled, *variants[: _MAX_VARIANTS - 1]], 0
        return compiled(memories, arguments, self._allocate)  # type: ignore[no-any-return]

    def _run_unfused(self) -> None:
        """Run each node as a graph of its own, whose kernels are shared by all graphs."""
        root, self.budget = self.structures.root, -1
        self._nodes_done = self._nodes_done or 0
        for done, key, memories, arguments in nodewise.single_nodes(
            self.structure, self.memories, self.arguments, self.first_slot, self._nodes_done
        ):
            single_node = root.children.get(key) or self.structures.extend(root, key)
            try:
                dispatches = self._bind(single_node, memories, arguments)
            except (ValueError, VulkanError):  # a retry would fail too, so skip this node
                self._nodes_done = done
                raise
            assert dispatches is not None
            self._held_operands, self.unrecorded, self._nodes_done = memories, dispatches, done
            single_node.last_use = self.first_slot
            self._record_dispatches()


_graphs: dict[Device, Graph] = {}
_graph_list: list[Graph] = []  # the same graphs; a list may grow during iteration


def graph_of(device: Device) -> Graph:
    if device not in _graphs:
        ctx, graph = context(device), Graph(device)
        with ctx.stream.lock:
            if device not in _graphs:
                _graphs[device], ctx.flush = graph, graph.flush
                _graph_list.append(graph)
    return _graphs[device]


def flush() -> None:
    """Record all lazy work whose result can still be read, without waiting for the device.

    Most operators are otherwise deferred until their results are needed, so that they can be fused.
    You never need this for correct results. To wait for the work too, use `vk.synchronize`.

    >>> y = vk.asarray([1, 2, 3]) * 2 + 1
    >>> vk.flush()
    >>> y.tolist()
    [3, 5, 7]
    """
    for graph in _graph_list:
        graph.flush()
