"""Tools for code that another thread, a fork or the collector may strike anywhere."""

import contextlib
import gc
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()


def new_lock() -> Any:
    """A lock that a finalizer may enter again, and that no thread can leave held in a fork."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


def at_fork(**handlers: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**handlers)


def _free_locks() -> None:
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()


at_fork(after_in_child=_free_locks)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Keep the finalizers of unrelated objects out of the block."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


@contextlib.contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Give a context variable a value for the block.

    Python 3.11 may collect in the middle of that, and then reads freed memory if a finalizer sets
    any other, as `np.errstate` does.
    """
    with collector_paused():
        token = variable.set(value)
    try:
        yield
    finally:
        with collector_paused():
            variable.reset(token)


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As in `functools`, without the lock that Python 3.11 shares among all instances.

        A getter that waits for a device would deadlock on that one.
        """

        def __init__(self, getter):
            self._getter = getter
            self.__doc__ = getter.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._getter.__name__, self._getter(instance))
