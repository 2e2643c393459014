"""`vk.profile` and `vk.stats`: what ran, and for how long."""

import collections
import contextlib
import math
import os
import time
from collections.abc import Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any

from vkarray._core import activity, counters
from vkarray._core.activity import Span
from vkarray._core.callers import Line, user_line
from vkarray._core.concurrency import new_lock, set_in_block
from vkarray._runtime import profile_formats
from vkarray._runtime.device import open_contexts
from vkarray._runtime.profile_formats import Totals
from vkarray._runtime.stream import Stream
from vkarray._runtime.timestamps import Timestamp
from vkarray._runtime.transfer import COPY_COUNTERS

active = activity.active_profiles
_lists_lock = new_lock()


@dataclass
class Event:
    """One kernel. `seconds` is its time on the device, filled in when the profile ends.

    `fused` names the operator calls that were fused into it, and `op` is those names joined by "+".
    `key` is the dispatch key, such as "buffer" or "host". A kernel that only calls other operators,
    or runs on the host, has 0 seconds.
    """

    op: str
    key: str
    seconds: float = 0.0
    merged: tuple[str, ...] = ()  # another name for `fused`
    # The user's lines that made those calls, and the start on the device by `time.perf_counter`.
    lines: tuple[Line, ...] = field(default=(), repr=False, compare=False)
    start: float = field(default=math.nan, repr=False, compare=False)

    @property
    def fused(self) -> tuple[str, ...]:
        return self.merged


@dataclass
class Profile:
    """What `vk.profile` recorded. Printing it gives a table of times by line."""

    events: MutableSequence[Event] = field(default_factory=list)
    spans: MutableSequence[Span] = field(default_factory=list, repr=False)
    seconds: float = field(default=0.0, repr=False)  # how long the profile was open
    _totals: collections.defaultdict[Line, Totals] = field(
        default_factory=lambda: collections.defaultdict(Totals), repr=False
    )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Profile()) | state)  # an older pickle has only `events`

    def __str__(self) -> str:
        return self.table()

    def table(self, rows: int | None = 15) -> str:
        """The costliest `rows` lines of the user's code, and advice on the worst."""
        return profile_formats.table(self._totals, self.seconds, rows)

    def export_trace(self, path: str | os.PathLike[str]) -> None:
        """Write a timeline of the host and the device, as JSON that Perfetto opens."""
        profile_formats.write_trace(path, self.events, self.spans)

    def _add_span(self, span: Span) -> None:
        self.spans.append(span)
        self._totals[span.line].add(span.kind, span.own_seconds, span.name, span.bytes)

    def _add_device_time(self, event: Event) -> None:
        """Share a kernel's time evenly among the calls that were fused into it."""
        for line, calls in collections.Counter(event.lines).items():
            share = 0.0 if math.isnan(event.seconds) else event.seconds * calls / len(event.lines)
            self._totals[line].add("device", share)


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Time the kernels of the operators that are called in a `with` block.

    Each of the profile's `events` is one kernel. It has an `op`, a dispatch `key`, its `seconds` on
    the device, and the names of the operators that it `fused`. Inside the block, kernels run one at
    a time, and even unused results are computed. Leaving the block waits for the device.

    `print(profile)` shows where the time went, by line: on the device, in compiles, waits, copies
    and host fall-backs. `profile.export_trace(path)` writes a timeline for Perfetto.

    >>> x = vk.asarray([1, 2, 3], storage="buffer")
    >>> with vk.profile() as profile:
    ...     y = x + x
    >>> [(event.op, event.key) for event in profile.events]
    [('vkarray::add', 'buffer')]
    """
    result = Profile()
    with _opened(result, set_in_block(active, (*active.get(), result))):
        yield result


@contextlib.contextmanager
def process_profile() -> Iterator[Profile]:
    """`profile` for all threads. It keeps only the totals by line, so it may stay open for long."""
    result = Profile(collections.deque(maxlen=0), collections.deque(maxlen=0))
    with _opened(result, _listed(activity.process_profiles, result)):
        yield result


@contextlib.contextmanager
def _listed(profiles: list[Profile], profile: Profile) -> Iterator[None]:
    with _lists_lock:
        profiles.append(profile)
    try:
        yield
    finally:
        with _lists_lock:  # or another thread's new profile could be dropped
            profiles[:] = [each for each in profiles if each is not profile]


@contextlib.contextmanager
def _opened(result: Profile, activated: contextlib.AbstractContextManager[None]) -> Iterator[None]:
    _flush()
    start = time.perf_counter()
    try:
        with _listed(activity.open_profiles, result), activated:
            try:
                yield
            finally:
                _flush()
    finally:
        for context in open_contexts():
            context.stream.run_exclusive(collect_timestamps, context.stream)
        result.seconds = time.perf_counter() - start


def _flush() -> None:
    for context in open_contexts():
        context.flush()


def add_event(op: str, key: str, fused: tuple[str, ...] = (), lines: Sequence[Line] = ()) -> Event:
    """Append an event to every active profile. Its line is by default the one that is running."""
    event = Event(op, key, merged=fused or (op,))
    for each in active.get():
        event.lines = event.lines or tuple(lines) or (user_line(),)
        each.events.append(event)
    return event


@contextlib.contextmanager
def timed(
    stream: Stream, op: str, key: str, fused: tuple[str, ...], lines: Sequence[Line] = ()
) -> Iterator[None]:
    """Time the commands recorded in the block. Call with the stream's lock held."""

    def finish_event(stop: Timestamp) -> None:
        event.start, event.seconds = start.host_seconds, stop.seconds - start.seconds
        for each in profiles:
            each._add_device_time(event)

    if stream.timestamps.full:
        collect_timestamps(stream)
    stream.barrier()
    start, profiles = stream.timestamps.write(stream.commands()), tuple(active.get())
    with stream.one_batch():
        yield
        event = add_event(op, key, fused, lines)
        stream.timestamps.write(stream.commands(), finish_event)


def collect_timestamps(stream: Stream) -> None:
    """Wait for the stream, and fill in its timestamps. Call with its lock held."""
    with set_in_block(active, ()):  # this wait is not the program's own
        stream.finish()
    stream.timestamps.collect()


def stats() -> dict[str, int]:
    """Counters since the process started, and current memory use, summed over all devices.

    The keys are `dispatches`, `submissions`, `conversions` (copies from one storage to another),
    `host_fallbacks`, `pipelines`, `compiles` (shaders not found in the disk cache), `uploads`,
    `downloads`, `bytes_uploaded`, `bytes_downloaded`, `bytes_in_use` and `bytes_cached`.

    >>> before = vk.stats()["dispatches"]
    >>> (vk.asarray([1, 2]) + 1).tolist()
    [2, 3]
    >>> vk.stats()["dispatches"] > before
    True
    """
    totals = {"dispatches": 0, "submissions": 0, **counters.counts}
    totals |= dict.fromkeys((*COPY_COUNTERS, "bytes_in_use", "bytes_cached"), 0)
    for context in open_contexts():
        with context.stream.lock:
            in_use, cached = context.pool.usage()
        totals["dispatches"] += context.stream.dispatches
        totals["submissions"] += context.stream.batches.submissions
        for name, count in context.transfers.counts.items():
            totals[name] += count
        totals["bytes_in_use"] += in_use
        totals["bytes_cached"] += cached
    return totals
