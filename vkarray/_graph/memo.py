"""A cache of what was derived from some tensors, which a write to any of them empties."""

import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from vkarray._graph import recording
from vkarray._graph.tensors import Memory, TensorBase
from vkarray._runtime.device import context

T = TypeVar("T")

# The memos that have held a value. While there are none, a replay need not report its writes.
in_use: "set[weakref.ref[Memo]]" = set()


class Dependents(set["weakref.ref[recording.Recorder]"]):
    """The recordings that rely on something which a replay would not look at again."""

    __slots__ = ()

    def note(self, recorder: recording.Recorder) -> None:
        self.add(weakref.ref(recorder, self.discard))

    def expire(self, spared: recording.Recorder | None = None) -> None:
        """Have them recorded again at their next call."""
        for reference in [*self]:
            if (recorder := reference()) is not spared and recorder:
                recorder.stale = True
                self.discard(reference)


class Memo:
    """It learns of writes as a copy-on-write view does, by being in `Memory.snapshots`.

    A capture that has used one of its values is recorded again after a write. Once the sources
    have changed they are `volatile`: a capture then gets no value, and so derives it in each
    replay.
    """

    __slots__ = ("__weakref__", "_dependents", "_sources", "_values", "volatile")

    def __init__(self, *sources: TensorBase) -> None:
        """The sources must be Buffers that are not masked, so that they keep their memory."""
        self._sources = sources
        self._values: dict[Hashable, Any] = {}
        self._dependents = Dependents()
        self.volatile = False

    def get(self, key: Hashable) -> Any:
        """The value that was kept for `key`, or `None`."""
        value = self._values.get(key)
        if recording.recorders and value is not None and (recorder := recording.current()):
            if self.volatile:
                return None
            self._dependents.note(recorder)
            # The value stands for a read of the sources, which a replay's arguments may alias.
            for memory in (x._memory for x in self._sources):
                block = memory.block
                if block and block not in recorder.allocated and block not in recorder.arguments:
                    recorder.outer.setdefault(block, memory.owner)
        return value

    def derive(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The value for `key`, which is computed and kept if there is none."""
        value: T | None = self.get(key)
        if value is None:
            values = self._watch()  # if another thread writes meanwhile, this dict is dropped
            value = compute()
            if not (self.volatile and recording.current()):
                values[key] = value
        return value

    def keep(self, key: Hashable, value: Any) -> None:
        if not (self.volatile and recording.current()):
            self._watch()[key] = value

    def _watch(self) -> dict[Hashable, Any]:
        """Ask to be told of the next write. Returns the values that hold until then."""
        with context(self._sources[0].device).stream.lock:
            if not self._values:
                in_use.add(weakref.ref(self, in_use.discard))
                for memory in (x._memory for x in self._sources):
                    if memory.snapshots == ():
                        memory.snapshots = set()
                    memory.snapshots.add(weakref.ref(self, memory.snapshots.discard))
            return self._values

    def detach(self) -> None:
        """Forget every value. It is called before a source is written."""
        self._values, self.volatile = {}, True
        self._dependents.expire()


def note_writes(memories: Iterable[Memory | None]) -> None:
    """Empty the memos of memories that a replay writes, or that a tensor leaves."""
    for memory in memories:
        for reference in [*memory.snapshots] if memory and memory.snapshots else ():
            if type(memo := reference()) is Memo:
                memo.detach()
