"""Operators of installed packages, found through the entry-point group `vkarray.ops`."""

import warnings

from vkarray._core import interrupts
from vkarray._core.concurrency import at_fork, new_lock
from vkarray._dispatch.upward import Families

_lock = new_lock()


class _State:
    started = False
    done = False


def load() -> None:
    """Load every plug-in, once. An entry point is a module to import, or a function to call."""
    if _State.done:
        return
    Families.load()
    with _lock, interrupts.deferred():
        if _State.started:  # by another thread, or by the plug-in that is now registering
            return
        _State.started = True
        try:
            _load_all()
        finally:
            _State.done = True


def _finish_loading() -> None:
    """A forked child would wait for good on a module that another thread was importing."""
    if Families.begun:
        load()


at_fork(before=_finish_loading)


def _load_all() -> None:
    from importlib.metadata import entry_points

    failures = []
    for entry in entry_points(group="vkarray.ops"):
        try:
            loaded = entry.load()
            if callable(loaded) and not hasattr(loaded, "kernel"):
                loaded()
        except Exception as error:  # one broken package must not take the others down
            failures.append(f"The vkarray plug-in {entry.name!r} ({entry.value}) failed: {error!r}")
    for failure in failures:
        warnings.warn(failure, RuntimeWarning, stacklevel=2)
