"""A cache of what was derived from some tensors, which a write to any of them empties."""

import weakref
from collections.abc import Hashable, Iterable
from typing import Any

from vkarray._graph import recording
from vkarray._graph.tensors import Memory, TensorBase

# The memos that have held a value. While there are none, a replay need not report its writes.
in_use: "set[weakref.ref[Memo]]" = set()


class Memo:
    """It learns of writes as a copy-on-write view does, by being in `Memory.snapshots`.

    A capture that has used one of its values is recorded again after a write. Once the sources
    have changed they are `volatile`: a capture then gets no value, and so derives it in each
    replay.
    """

    __slots__ = ("__weakref__", "_recorders", "_sources", "_values", "volatile")

    def __init__(self, *sources: TensorBase) -> None:
        """The sources must be Buffers that are not masked, so that they keep their memory."""
        self._sources = sources
        self._values: dict[Hashable, Any] = {}
        self._recorders: set[weakref.ref[recording.Recorder]] = set()
        self.volatile = False

    def get(self, key: Hashable) -> Any:
        """The value that was kept for `key`, or `None`."""
        value = self._values.get(key)
        if recording.recorders and value is not None and (recorder := recording.current()):
            if self.volatile:
                return None
            self._recorders.add(weakref.ref(recorder, self._recorders.discard))
        return value

    def keep(self, key: Hashable, value: Any) -> None:
        if self.volatile and recording.current():
            return
        if not self._values:
            in_use.add(weakref.ref(self, in_use.discard))
            for memory in (x._memory for x in self._sources):
                if memory.snapshots == ():
                    memory.snapshots = set()
                memory.snapshots.add(weakref.ref(self, memory.snapshots.discard))
        self._values[key] = value

    def detach(self) -> None:
        """Forget every value. It is called before a source is written."""
        self._values, self.volatile = {}, True
        for reference in [*self._recorders]:
            if recorder := reference():
                recorder.stale = True
        self._recorders.clear()


def note_writes(memories: Iterable[Memory | None]) -> None:
    """Empty the memos of memories that a replay writes."""
    for memory in memories:
        for reference in [*memory.snapshots] if memory and memory.snapshots else ():
            if type(memo := reference()) is Memo:
                memo.detach()
