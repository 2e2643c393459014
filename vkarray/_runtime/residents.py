"""Which pipelines exist: the latest, and those that a plan, a capture or the device still needs."""

import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable

from vkarray._runtime.binding import Handle, api
from vkarray._runtime.stream import Stream

# So many outlive their plans, since a new shape mostly wants the pipeline of an old one.
_KEPT = 512


class Pipeline:
    """Whatever can still record a dispatch of `handle` holds this."""

    __slots__ = ("__weakref__", "_residents", "handle")

    def __init__(self, residents: "Residents", handle: Handle) -> None:
        self._residents, self.handle = residents, handle

    def __del__(self) -> None:
        if hasattr(self, "handle"):
            self._residents.retire(self.handle)


class Residents:
    """Call every method but `retire` with the stream's lock held."""

    def __init__(self, device: Handle, stream: Stream) -> None:
        self._device = device
        self._stream = stream
        self._alive: weakref.WeakValueDictionary[Hashable, Pipeline] = weakref.WeakValueDictionary()
        self._latest: OrderedDict[Pipeline, None] = OrderedDict()
        self._retired: deque[tuple[int, Handle]] = deque()  # each after its last possible batch

    def get(self, key: Hashable, build: Callable[[], Handle]) -> Pipeline:
        pipeline = self._alive.get(key)
        if pipeline is None:
            self.destroy_retired()
            pipeline = self._alive[key] = Pipeline(self, build())
        self._latest.pop(pipeline, None)
        self._latest[pipeline] = None
        while len(self._latest) > _KEPT:
            self._latest.popitem(last=False)
        return pipeline

    def retire(self, handle: Handle) -> None:
        """Finalizers call this, so it neither locks nor calls Vulkan."""
        self._retired.append((self._stream.batches.submissions + 1, handle))

    def destroy_retired(self) -> None:
        """Destroy those that the device is known to be done with. This never waits."""
        while self._retired and self._retired[0][0] <= self._stream.batches.completed:
            api.vkDestroyPipeline(self._device, self._retired.popleft()[1], api.ffi.NULL)
