"""`capture`: a function's commands, recorded once and replayed."""

import functools
import warnings
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from vkarray._core.caches import remember
from vkarray._core.concurrency import collector_paused
from vkarray._dispatch import recording
from vkarray._dispatch.capture import Arguments, Captured, cell_of
from vkarray._dispatch.direct import nested_map
from vkarray._dispatch.queue.queue import Queue, queue_of
from vkarray._runtime.device import Device, context, default_device
from vkarray._storage.cell import Cell
from vkarray._storage.kinds import as_preference
from vkarray._storage.layout import WIDEST_ALIGNMENT
from vkarray._tensor import host, views
from vkarray._tensor.tensor import VkTensor

__all__ = ["capture"]

P = ParamSpec("P")
R = TypeVar("R")

# Each recording owns the memory of its temporaries.
_MOST_SIGNATURES = 32
_UNFIT = object()


def capture(fn: Callable[P, R], /) -> Callable[P, R]:
    """`fn`, recorded at its first call with each signature and replayed at the later ones.

    A replay runs the same kernels without running `fn`. It gives fresh results, and repeats the
    writes that `fn` makes in place, to arguments and to outer tensors.

    The signature is the arguments' nesting in lists, tuples and dicts; each tensor's shape,
    strides, dtype and storage; which of them share memory; and the value of everything else. So
    pass a number that changes as a 0-d tensor. NumPy arrays are uploaded. Whatever else `fn` looks
    at is fixed at the recording: outer tensors' values may change, but not which tensors they are.

    Reading a tensor on the host inside `fn`, drawing random numbers, or changing the items of a
    list or dict argument is a `RuntimeError`. If `fn` keeps a new tensor or an argument anywhere
    besides its result, it is not replayed, and a warning says so. Other threads wait for the
    device while `fn` is recorded.
    """
    if not callable(fn):
        raise TypeError(f"capture: takes a function, not {fn!r}")
    name = f"capture({getattr(fn, '__qualname__', type(fn).__name__)})"
    captures: dict[Hashable, Captured] = {}

    @functools.wraps(fn)
    def captured(*args: P.args, **kwargs: P.kwargs) -> R:
        if recording.current():
            return fn(*args, **kwargs)
        call = _Call(args, kwargs)
        queue, stream = queue_of(call.device), context(call.device).stream
        result: R
        with stream.lock:
            entry = captures.get(call.signature)
            while entry is not None and entry.moved:
                # It views these textures, so they are Buffers to it.
                for number in entry.moved:
                    views.move_to_buffer(call.tensors[number])
                call = _Call(*call.arguments)
                entry = captures.get(call.signature)
            if entry is not None:
                result = stream.alone(_replay, name, queue, entry, call)
                if result is not _UNFIT:
                    return result
            else:
                entry = remember(captures, call.signature, Captured(queue), _MOST_SIGNATURES)
            with collector_paused():  # or the work of some finalizer would be replayed too
                stream.alone(queue.flush)
                if entry.failures < 2 and not call.outdated():
                    result = entry.record(functools.partial(call.run, fn), call.given)
                    if entry.failures == 2:
                        message = (
                            f"{name} keeps a new tensor or an argument, so it runs without "
                            "replays. Update outer tensors in place, as in `state[...] = value`"
                        )
                        warnings.warn(message, RuntimeWarning, stacklevel=2)
                    return result
        return fn(*call.arguments[0], **call.arguments[1])

    return captured


def _replay(name: str, queue: Queue, entry: Captured, call: "_Call") -> Any:
    queue.flush()
    fits = entry.fits(call.given) and not call.outdated()
    return entry.replay(name, call.given) if fits else _UNFIT


class _Call:
    """A call's arguments, parted into a signature and tensors."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.tensors: list[VkTensor] = []
        self._cells: dict[Cell, tuple[int, int]] = {}  # each one's number and origin
        self._has_arrays = False
        self.arguments = args, kwargs
        form = self._form(self.arguments)
        devices = {x._layout.device for x in self.tensors}
        if len(devices) > 1:
            raise ValueError(f"capture: the arguments are on {list(devices)}; it takes one device")
        self.device: Device = devices.pop() if devices else default_device()
        preference = as_preference("capture", None)
        if self._has_arrays:
            self.arguments = nested_map(functools.partial(self._upload, preference), self.arguments)
            self.tensors, self._cells = [], {}
            form = self._form(self.arguments)
        self.signature = form, preference, self.device
        origins = [origin for _, origin in self._cells.values()]
        self.given = Arguments(self.tensors, list(self._cells), origins)

    def outdated(self) -> bool:
        """Whether a texture among the tensors has since been moved, as by another thread."""
        return not all(map(self._cells.__contains__, map(cell_of, self.tensors)))

    def _upload(self, preference: str, leaf: Any) -> Any:
        is_array = isinstance(leaf, np.ndarray)
        return host.upload("capture", leaf, self.device, preference) if is_array else leaf

    def _form(self, value: Any) -> Any:
        if isinstance(value, VkTensor):
            self.tensors.append(value)
            cell = cell_of(value)
            number, origin = self._cells.setdefault(cell, (len(self._cells), value._offset))
            return value._layout, number, value._offset - origin, origin % WIDEST_ALIGNMENT
        if isinstance(value, list | tuple):
            return type(value), *map(self._form, value)
        if isinstance(value, dict):
            return type(value), self._form(tuple(value)), *map(self._form, value.values())
        if isinstance(value, np.ndarray):
            self._has_arrays = True
            return None
        if isinstance(value, float | complex | np.inexact):  # -0.0 equals 0.0, and NaN nothing
            return type(value), np.asarray(value).tobytes()
        if isinstance(value, slice):
            return slice, self._form((value.start, value.stop, value.step))
        if not isinstance(value, Hashable):
            raise TypeError(
                f"capture: an argument of type {type(value).__name__} is not hashable, "
                "so a replay could not tell whether it is the same"
            )
        return type(value), value

    def run(self, fn: Callable[..., Any], stand_ins: dict[int, Any]) -> Any:
        args, kwargs = nested_map(lambda leaf: stand_ins.get(id(leaf), leaf), self.arguments)
        before = nested_map(id, (args, kwargs))
        result = fn(*args, **kwargs)
        if nested_map(id, (args, kwargs)) != before:
            raise RuntimeError(
                "capture: the function changes the items of a list or dict that it is given, which "
                "a replay could not repeat. Return the new values, or update tensors in place, as "
                "in `state[key][...] = value`"
            )
        return result
