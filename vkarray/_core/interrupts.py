"""Holding Ctrl-C back, for short work that could not be resumed half way."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """A Ctrl-C in the block is heard at its end. A second is heard at once, in case it hangs."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield  # no handler of Python's will run in this thread
        return
    heard: list[FrameType | None] = []

    def note(_: int, frame: FrameType | None) -> None:
        heard.append(frame)
        signal.signal(signal.SIGINT, usual)

    try:
        signal.signal(signal.SIGINT, note)
    except ValueError:  # an embedding program or a subinterpreter keeps the signals to itself
        yield
        return
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is note:
            signal.signal(signal.SIGINT, usual)
        if heard:
            usual(signal.SIGINT, heard[0])
