"""What the host spends time on besides Python, as an open profile records it."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from vkarray._core.callers import Line, user_line

Kind: TypeAlias = Literal["compile", "wait", "upload", "download", "host"]

# The profiles that are open in any thread. Hot paths test this list, which costs almost nothing.
open_profiles: list[Any] = []
# The profiles that record every thread, such as the one behind `run --report`.
process_profiles: list[Any] = []
# The profiles that record the current thread.
active_profiles: ContextVar[Sequence[Any]] = ContextVar(
    "vkarray.profiles", default=process_profiles
)


@dataclass
class Span:
    """A period in which the host compiled, waited for the device, copied or ran a fall-back.

    `start` is by `time.perf_counter`. `own_seconds` leaves out the spans inside this one, such as
    the wait in a download.
    """

    kind: Kind
    name: str
    line: Line
    thread: int
    start: float
    bytes: int = 0
    seconds: float = 0.0
    own_seconds: float = 0.0


class _Thread(threading.local):
    innermost: Span | None = None


_thread = _Thread()
_NOT_RECORDED = contextlib.nullcontext()


def span(kind: Kind, name: str = "", size: int = 0) -> contextlib.AbstractContextManager[None]:
    """Record a `with` block in the active profiles, if there are any. `size` is in bytes."""
    if not active_profiles.get():
        return _NOT_RECORDED
    outer = _thread.innermost
    if outer and outer.kind == kind:
        return _NOT_RECORDED
    return _recorded(
        Span(kind, name, user_line(), threading.get_ident(), time.perf_counter(), size), outer
    )


@contextlib.contextmanager
def _recorded(record: Span, outer: Span | None) -> Iterator[None]:
    try:
        _thread.innermost = record
        yield
    finally:
        _thread.innermost = outer
        record.seconds = time.perf_counter() - record.start
        record.own_seconds += record.seconds
        if outer:
            outer.own_seconds -= record.seconds
        for profile in active_profiles.get():
            profile._add_span(record)
