"""CuPy's streams and events. Each device has one queue, which runs work in call order."""

from __future__ import annotations

from typing import ClassVar, Self

from vkarray._core.concurrency import ContextStack
from vkarray._runtime.device import Device, context, default_device
from vkarray._runtime.profiling import collect_timestamps
from vkarray._runtime.timestamps import Timestamp

__all__ = ["Event", "Stream", "get_current_stream", "get_elapsed_time"]


class Event:
    """A point in a device's queue, to wait for or to time.

    Recording one starts all earlier work whose result is still referenced. The flags have nothing
    to do, except that `interprocess` is refused.

    >>> import vkarray.cupy as cp
    >>> start, end = cp.cuda.Event(), cp.cuda.Event()
    >>> start.record()
    >>> y = cp.sin(cp.ones(1000))
    >>> end.record()
    >>> cp.cuda.get_elapsed_time(start, end) > 0
    True
    """

    __module__ = "vkarray.cupy.cuda"

    def __init__(
        self, block: bool = False, disable_timing: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: processes cannot share an event")
        self._device: Device | None = None
        self._timestamp: Timestamp | None = None
        self._batch = 0

    def record(self, stream: Stream | None = None) -> None:
        """Put the event after all work so far, on the device of `stream` or the current one."""
        self._device = (stream and stream._device) or default_device()
        device_context = context(self._device)
        queue = device_context.stream

        def write() -> None:
            if queue.timestamps.full:
                collect_timestamps(queue)
            self._timestamp = queue.timestamps.write(queue.commands())
            self._batch = queue.submit()

        device_context.flush()
        queue.run_exclusive(write)

    @property
    def done(self) -> bool:
        """Whether the device has passed the event, or it was never recorded."""
        if self._device is None:
            return True
        queue = context(self._device).stream
        return queue.run_exclusive(queue.batches.has_completed, self._batch)

    def synchronize(self) -> None:
        """Wait until the device has passed the event."""
        if self._device is not None:
            queue = context(self._device).stream
            queue.run_exclusive(queue.batches.wait, self._batch)


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    """The milliseconds between two recorded events, by the device's clock. It waits for them."""
    start, end, device = start_event._timestamp, end_event._timestamp, start_event._device
    if start is None or end is None or device is None:
        raise RuntimeError("get_elapsed_time: both events must have been recorded")
    if device is not end_event._device:
        raise ValueError(f"get_elapsed_time: the events are on {device} and {end_event._device}")
    queue = context(device).stream
    queue.run_exclusive(collect_timestamps, queue)
    return 1000 * (end.seconds - start.seconds)


class Stream:
    """A handle on the current device's one queue. Making or entering one changes no order of work.

    So code that is right with CUDA's streams is right here, but its streams do not overlap.
    """

    __module__ = "vkarray.cupy.cuda"
    null: ClassVar[Stream]
    ptds: ClassVar[Stream]

    def __init__(self, null: bool = False, non_blocking: bool = False, ptds: bool = False) -> None:
        # The default streams belong to whichever device is current.
        self._device = None if null or ptds else default_device()

    def __enter__(self) -> Self:
        _streams.push(self)
        return self

    def __exit__(self, *_: object) -> None:
        _streams.pop()

    def use(self) -> Self:
        """Make this the stream that `get_current_stream` returns."""
        _streams.replace_top(self)
        return self

    @property
    def done(self) -> bool:
        """Whether all work so far has finished. It starts any that is still lazy."""
        device_context = context(self._device or default_device())
        device_context.flush()
        queue = device_context.stream
        return queue.run_exclusive(lambda: queue.batches.has_completed(queue.submit()))

    def synchronize(self) -> None:
        """Wait for all queued work on the device."""
        (self._device or default_device()).synchronize()

    def record(self, event: Event | None = None) -> Event:
        """Record `event`, or a new one, and return it."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Keep later work after `event`. There is nothing to do unless it is on another device."""
        if event._device is not (self._device or default_device()):
            event.synchronize()


Stream.null, Stream.ptds = Stream(null=True), Stream(ptds=True)
_streams: ContextStack[Stream] = ContextStack("vkarray.streams")


def get_current_stream() -> Stream:
    """The stream of the innermost `with` block, or `Stream.null`."""
    return (Stream.null, *_streams.get())[-1]
