"""Tools for code that must survive threads, forks and finalizers at any point."""

import contextlib
import gc
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, TypeVar

T = TypeVar("T")

_locks: "weakref.WeakSet[Any]" = weakref.WeakSet()


def new_lock() -> Any:
    """A re-entrant lock, so finalizers can take it. A forked child gets it unlocked.

    The exception is a lock held by the forking thread, which still holds it in the child.
    """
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
    """Disable garbage collection in a `with` block, so that no unrelated finalizer runs."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


@contextlib.contextmanager
def set_in_block(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set a context variable for the duration of a `with` block.

    Python 3.11 may collect garbage in the middle of `ContextVar.set`. It then reads freed memory if
    a finalizer sets another variable, as `np.errstate` does. So collection is paused.
    """
    with collector_paused():
        token = variable.set(value)
    try:
        yield
    finally:
        with collector_paused():
            variable.reset(token)


class ContextStack(Generic[T]):
    """The values of the enclosing `with` blocks of this thread or task, outermost first."""

    def __init__(self, name: str) -> None:
        self._variable: ContextVar[tuple[T, ...]] = ContextVar(name, default=())
        self.get = self._variable.get

    def push(self, value: T) -> None:
        self._set((*self.get(), value))

    def pop(self) -> None:
        self._set(self.get()[:-1])

    def replace_top(self, value: T) -> None:
        self._set((*self.get()[:-1], value))

    def _set(self, stack: tuple[T, ...]) -> None:
        with collector_paused():  # see `set_in_block`
            self._variable.set(stack)


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Like `functools.cached_property`, without Python 3.11's lock for all instances.

        A getter that waits for a device could deadlock on that lock.
        """

        def __init__(self, getter):
            self._getter = getter
            self.__doc__ = getter.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._getter.__name__, self._getter(instance))
