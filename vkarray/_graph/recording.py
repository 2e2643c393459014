"""The log of the dispatches and memory that a function uses while it is being captured."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from vkarray._graph.launcher import Dispatch
from vkarray._graph.tensors import Memory, TensorBase, copy_fields
from vkarray._runtime.block import Bin, Block
from vkarray._runtime.device import Device, context

# The recordings in progress, by thread. A context variable would miss work done in another context.
recorders: dict[int, "Recorder"] = {}
# A WeakSet could not be iterated while a thread on another device adds to it.
_all_recorders: "set[weakref.ref[Recorder]]" = set()


class Variable(int):
    """A 32-bit operator argument that changes at each replay. The replay reads `latest`."""

    latest: int


class Recorder:
    """Logs one run. Each block that it uses is in `arguments`, `allocated` or `outer`."""

    def __init__(self, device: Device, proxies: Sequence[Memory]) -> None:
        """`proxies` are the arguments' memories as the function sees them.

        Any other `Memory` on one of their blocks is an alias from outside the function.
        """
        self.device = device
        self.dispatches: list[Dispatch] = []
        self.arguments: list[Block] = [memory.block for memory in proxies]
        self.allocated: set[Block] = set()  # by the function, maybe several times
        # Blocks that existed before the call, each with its owner, to keep it alive.
        self.outer: dict[Block, Any] = {}
        self.written: set[Block] = set()  # the argument and outer blocks that it writes
        self.aliased: set[Block] = set()  # argument blocks that it also reached from outside
        self.used: weakref.WeakSet[Memory] = weakref.WeakSet()  # the memories of its operands
        # Whether the log is invalid, so that the function must be recorded again.
        self.stale = False
        self.partners: dict[int, TensorBase] = {}  # by id: argument to proxy, and the reverse
        # Callbacks that run before each replay, to update the `Variable`s.
        self.host_steps: list[Callable[[], object]] = []
        self.created: list[weakref.ref[Any]] = []  # other objects that the function must not keep
        self._proxies = {memory.block: memory for memory in proxies}
        _all_recorders.add(weakref.ref(self, _all_recorders.discard))

    def end(self) -> None:
        self._proxies.clear()
        self.partners.clear()

    def require_device(self, device: Device) -> None:
        if device is not self.device:
            raise ValueError(
                f"capture: the function uses {device}, but a capture runs on one device, "
                f"that of its arguments or else the default: here {self.device}"
            )

    def note_use(self, memories: Sequence[Memory]) -> None:
        """Note each argument's block that is used through a memory other than its proxy."""
        self.used.update(memories)
        for memory in memories:
            if self._proxies.get(memory.block, memory) is not memory:
                self.aliased.add(memory.block)

    def log(self, dispatch: Dispatch) -> None:
        _, _, _, _, writes, reads, _ = dispatch
        for block in (*writes, *reads):
            if block not in self.allocated and block not in self.arguments:
                self.outer.setdefault(block, block.owner_ref())
        self.written.update(block for block in writes if block not in self.allocated)
        self.dispatches.append(dispatch)

    def unused_block(self, bin: Bin) -> Block:
        """A block for a constant. No logged dispatch uses it, so a replay cannot overwrite it."""
        for block in bin.free:
            if block not in self.allocated:
                bin.free.remove(block)
                return block
        return context(self.device).pool.grow(bin)


def current() -> Recorder | None:
    return recorders.get(threading.get_ident()) if recorders else None


def note_use(device: Device, memories: Sequence[Memory]) -> None:
    if recorder := current():
        recorder.require_device(device)
        recorder.note_use(memories)


def note_allocation(device: Device, block: Block) -> None:
    if recorder := current():
        recorder.require_device(device)
        recorder.allocated.add(block)


def relocate(x: TensorBase, like: TensorBase) -> None:
    """Give `x` the memory and layout of `like`, and invalidate recordings of its old block."""
    block, active = x._memory.block, current()
    for recorder in filter(None, [each() for each in _all_recorders.copy()]):
        # The current recording may not have logged the nodes that read `x` yet, so it is invalid
        # unless it allocated the block itself.
        moved_inside = recorder is active and block not in recorder.allocated
        if block is not None and (block in recorder.outer or moved_inside):
            recorder.stale = True
    for each in (x, active.partners.get(id(x), x) if active else x):
        copy_fields(each, like)
