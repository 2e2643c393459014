"""Capture and replay of a function for one signature, in the manner of a CUDA graph.

The function runs once on proxies of its arguments, and its dispatches are logged. A replay repeats
them on new arguments, and rebuilds the return value around new memory. An "outer" tensor is one
that the function reaches other than as an argument, such as through a closure.

A proxy is a second tensor on an argument's block, with its own `Memory`. That tells a use of the
argument apart from a use of the same block as an outer tensor. A memory's "origin" is the byte
offset of the first argument tensor on it. Offsets are saved relative to it, so that a replay can
take another slice of the same shape.
"""

import contextlib
import gc
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from vkarray._core.errors import OutOfMemoryError
from vkarray._core.nesting import nested_map
from vkarray._graph import memo, recording
from vkarray._graph.graph import Graph
from vkarray._graph.recording import Recorder
from vkarray._graph.replay import Replay
from vkarray._graph.tensors import Memory, TensorBase, memory_of, new_tensor, resolve, same_view
from vkarray._runtime.block import Bin, Block


class _ResultView:
    """A returned tensor, described as a view of a memory, at a byte offset from its origin.

    `memory_index` counts the arguments' memories first, and then those that the function allocated.
    """

    def __init__(self, memory_index: int, x: TensorBase, origin: int) -> None:
        self.memory_index, self.offset = memory_index, x._offset - origin
        self.type, self.shape, self.strides = x._type, x._shape, x._strides


class _NewMemory(NamedTuple):
    """Memory that the function allocated and returned.

    The reference is weak, to detect whether the function also kept it somewhere.
    """

    memory: "weakref.ref[Memory]"
    block: Block
    owner: Any  # the pool's token, which keeps the block in use


class Arguments(NamedTuple):
    """A call's tensors and their distinct memories.

    `origins` has, for each memory, the byte offset of the first tensor on it.
    """

    tensors: Sequence[TensorBase]
    memories: Sequence[Memory]
    origins: Sequence[int]


class Captured:
    """One recording of a function. Call with the stream's lock held and the graph flushed."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._replay: Replay | None = None
        self._recorder = Recorder(graph.device, ())
        self._origins: Sequence[int] = ()
        self._result_template: Any = None
        self._bins: list[Bin] = []  # the allocator's bin for each returned memory
        self.moved_textures: set[int] = set()  # indices of arguments that move to buffers
        self.written: set[int] = set()  # indices of the argument memories that it writes
        self._written_outer: list[weakref.ref[Memory]] = []
        # How many recordings in a row could not be replayed.
        self.failures = 0

    def fits(self, arguments: Arguments) -> bool:
        """Whether the recording is valid for these arguments."""
        recorder = self._recorder
        if self._replay is None or recorder.stale:
            return False
        for index, memory in enumerate(arguments.memories if recorder.outer else ()):
            recorded = recorder.arguments[index]
            # This argument was also an outer tensor. The log cannot tell the two uses apart, so the
            # argument must be the same as when it was recorded.
            if recorded in recorder.aliased:
                if memory.block is not recorded or arguments.origins[index] != self._origins[index]:
                    return False
            # Fused kernels assume that their outputs do not alias their other inputs.
            elif memory.block in recorder.outer and recorder.written & {recorded, memory.block}:
                return False
        return True

    def replay(self, name: str, arguments: Arguments) -> Any:
        """Replay, and return the function's result. Call inside `Stream.run_exclusive`."""
        assert self._replay is not None
        memories, origins = [*arguments.memories], [*arguments.origins]
        for bin in self._bins:
            memories.append(self._graph.new_memory(bin))
            origins.append(0)
        self._graph.replays += 1
        if memo.in_use and self._recorder.written:
            memo.note_writes([memories[index] for index in self.written])
            memo.note_writes([reference() for reference in self._written_outer])
        self._replay.run(name, [memory.block for memory in memories], origins)
        template = self._result_template
        # A fast path for the usual result, a single new tensor.
        if type(template) is _ResultView and template.memory_index >= len(arguments.memories):
            return new_tensor(
                template.type,
                memories[template.memory_index],
                template.shape,
                template.strides,
                template.offset,
            )
        return _rebuild_result(template, arguments, memories, {})

    def record(
        self,
        run_function: Callable[[dict[int, TensorBase]], Any],
        arguments: Arguments,
        rebinds: Callable[[], bool],
    ) -> Any:
        """Record the function, and return its result.

        `run_function` runs it, given a proxy for each tensor by `id`. `rebinds` then says whether
        it bound outer tensors to other names, which a replay could not repeat.
        """
        self._replay = self._result_template = None
        try:
            return self._record(run_function, arguments, rebinds)
        finally:
            self._recorder.dispatches.clear()
            if self._replay is None:
                self._recorder.outer.clear()

    def _record(
        self,
        run_function: Callable[[dict[int, TensorBase]], Any],
        arguments: Arguments,
        rebinds: Callable[[], bool],
    ) -> Any:
        # Only textures have extents. One that the function views moves to a buffer.
        texture_indices = [n for n, x in enumerate(arguments.tensors) if x._layout.extents]
        returned, proxies = self._run(run_function, arguments)
        self.moved_textures = {
            n for n in texture_indices if not arguments.tensors[n]._layout.extents
        }
        template, new_memories, tensors = self._describe_result(returned, arguments)
        del returned

        recorder = self._recorder
        result_blocks = [each.block for each in new_memories]
        self.written = {
            n for n, block in enumerate(recorder.arguments) if block in recorder.written
        }
        self._written_outer = [weakref.ref(x) for x in recorder.used if x.block in recorder.written]

        def keeps_tensors() -> bool:
            """Whether anything that the run created is still referenced."""
            references = (*proxies, *recorder.created, *(each.memory for each in new_memories))
            kept = any(each() is not None for each in references)
            return kept or not _all_free(recorder.allocated.difference(result_blocks))

        if not recorder.stale:
            if keeps_tensors():
                gc.collect()
            # A replay cannot repeat Python side effects, such as storing a tensor somewhere.
            self.failures = self.failures + 1 if keeps_tensors() or rebinds() else 0
        if not (recorder.stale or self.failures):
            self._result_template, self._origins = template, arguments.origins
            self._bins = [block.bin for block in result_blocks]
            # Keep alive the arguments that are also outer tensors, like the other outer ones.
            recorder.outer |= {
                x.block: x.owner for x in arguments.memories if x.block in recorder.aliased
            }
            # The function has run, so return its result even if the next call must record again.
            with contextlib.suppress(OutOfMemoryError):
                stream = self._graph.stream
                self._replay = stream.run_exclusive(
                    Replay, self._graph, recorder, arguments.origins, result_blocks
                )
        memories = [each.memory() or memory_of(each.block, each.owner) for each in new_memories]
        return _rebuild_result(template, arguments, [*arguments.memories, *memories], dict(tensors))

    def _run(
        self, run_function: Callable[[dict[int, TensorBase]], Any], arguments: Arguments
    ) -> tuple[Any, list["weakref.ref[Memory]"]]:
        """Run the function on proxies. Returns its result and weak references to their memories."""
        graph, thread = self._graph, threading.get_ident()
        proxy_memories = {memory.block: _proxy_memory(memory) for memory in arguments.memories}
        proxies = {
            id(x): new_tensor(
                x._type, proxy_memories[x._memory.block], x._shape, x._strides, x._offset
            )
            for x in arguments.tensors
        }
        self._recorder = recorder = Recorder(graph.device, [*proxy_memories.values()])
        for x in arguments.tensors:
            recorder.partners |= {id(x): proxies[id(x)], id(proxies[id(x)]): x}

        def track(leaf: Any) -> None:
            if isinstance(leaf, TensorBase):
                recorder.require_device(leaf._type.device)
                recorder.note_use([resolve(leaf)._memory])

        try:
            # Set these inside the `try`, so that Ctrl-C cannot leave them set.
            recording.recorders[thread] = graph.launcher.recorder = recorder
            returned = run_function(proxies)
            nested_map(track, returned)
            try:
                graph.flush()
            except OutOfMemoryError:  # the last nodes stay lazy, as they would without a capture
                recorder.stale = True
        finally:
            graph.launcher.recorder = None
            if thread in recording.recorders:
                del recording.recorders[thread]
            recorder.end()
        return returned, [weakref.ref(proxy) for proxy in proxy_memories.values()]

    def _describe_result(
        self, returned: Any, arguments: Arguments
    ) -> tuple[Any, list[_NewMemory], Mapping[_ResultView, TensorBase]]:
        """Make a template of the return value, with a `_ResultView` for each tensor.

        Outer tensors stay as they are. Also returns the new memories, and a weak map from each view
        to its new tensor.
        """
        recorder = self._recorder
        indices = {block: index for index, block in enumerate(recorder.arguments)}
        new_memories: list[_NewMemory] = []
        described: dict[int, _ResultView] = {}
        tensors: weakref.WeakValueDictionary[_ResultView, TensorBase] = (
            weakref.WeakValueDictionary()
        )

        def describe(leaf: Any) -> Any:
            block = leaf._memory.block if isinstance(leaf, TensorBase) else None
            if block in recorder.allocated and block not in indices:
                indices[block] = len(indices)
                new_memories.append(
                    _NewMemory(weakref.ref(leaf._memory), block, leaf._memory.owner)
                )
            if block is None or block not in indices:
                return leaf
            index = indices[block]
            origin = 0 if block in recorder.allocated else arguments.origins[index]
            result = described.setdefault(id(leaf), _ResultView(index, leaf, origin))
            if block in recorder.allocated:
                tensors[result] = leaf
            return result

        return nested_map(describe, returned), new_memories, tensors


def _proxy_memory(memory: Memory) -> Memory:
    """A second `Memory` on the same block, which only the proxy tensors use."""
    proxy = memory_of(memory.block, memory.owner)
    proxy.snapshots = memory.snapshots = set() if memory.snapshots == () else memory.snapshots
    return proxy


def _rebuild_result(
    template: Any,
    arguments: Arguments,
    memories: Sequence[Memory],
    rebuilt: dict[_ResultView, TensorBase],
) -> Any:
    """Fill a template with tensors: those in `rebuilt` if present, else new ones."""
    origins = [*arguments.origins, *[0] * (len(memories) - len(arguments.memories))]

    def tensor(leaf: Any) -> Any:
        if type(leaf) is not _ResultView:
            return leaf
        if leaf not in rebuilt:
            memory, offset = memories[leaf.memory_index], origins[leaf.memory_index] + leaf.offset
            rebuilt[leaf] = new_tensor(leaf.type, memory, leaf.shape, leaf.strides, offset)
        return _matching_argument(rebuilt[leaf], arguments)

    return nested_map(tensor, template)


def _all_free(blocks: set[Block]) -> bool:
    """Whether every block is back in its bin's free list."""
    return blocks <= {block for bin in {each.bin for each in blocks} for block in bin.free}


def _matching_argument(x: TensorBase, arguments: Arguments) -> TensorBase:
    """The argument that is the same view as `x`, or else `x`.

    A texture must have only one tensor object.
    """
    for y in arguments.tensors:
        if y._memory.block is x._memory.block and y._type is x._type and same_view(x, y):
            return y
    return x
