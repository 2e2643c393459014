"""Unplanned kernels: Python functions that run at every call, on tensors or NumPy arrays."""

import contextlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vkarray._core import activity, counters, settings, transfer_guard
from vkarray._core.callers import user_stacklevel
from vkarray._core.errors import HostFallbackWarning
from vkarray._core.nesting import nested_map
from vkarray._dispatch.schema import Call
from vkarray._graph.tensors import TensorBase, TensorHooks
from vkarray._runtime import profiling
from vkarray._storage.kinds import Storage
from vkarray._storage.layout import Layout

_warned: set[str] = set()


def host_fallback(name: str) -> contextlib.AbstractContextManager[None]:
    """A `with` block that computes on the host. `VKARRAY_HOST_FALLBACK` may warn or raise first."""
    policy = settings.choice("VKARRAY_HOST_FALLBACK", ("warn", "allow", "error"))
    if policy == "error":
        raise RuntimeError(f"{name}: would run on the host, but VKARRAY_HOST_FALLBACK is 'error'")
    transfer_guard.check(f"{name} runs on the host, on copies of its tensors")
    if policy == "warn" and name not in _warned:
        _warned.add(name)
        message = f"{name} runs on the host; VKARRAY_HOST_FALLBACK=allow silences this"
        warnings.warn(message, HostFallbackWarning, stacklevel=user_stacklevel())
    counters.count("host_fallbacks")
    return activity.span("host", name)


def _download(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, TensorBase) else value


def _texture_to_buffer(value: Any) -> Any:
    return value.to_storage(Storage.BUFFER) if hasattr(value, "to_storage") else value


def run(
    name: str,
    key: str,
    function: Callable[..., Any],
    via_buffers: bool,
    call: Call,
    args: Sequence[Any],
    attrs: Mapping[str, Any],
) -> Any:
    """Run a kernel, and move each array that it returns to the storage chosen for that result.

    With `via_buffers`, texture arguments are first copied to buffers.

    `key` is the dispatch key that the kernel is registered at. A "host" kernel gets NumPy arrays.
    `call` has the layouts that the result rule declared, if there is one.
    """
    with host_fallback(name) if key == "host" else contextlib.nullcontext():
        if key == "host":
            args, attrs = nested_map(_download, (args, dict(attrs)))
        elif via_buffers:
            args, attrs = nested_map(_texture_to_buffer, (args, dict(attrs)))
        profiling.add_event(name, key)
        returned = function(*args, **attrs)
    declared_layouts = iter(call.results or ())

    def place_result(value: Any) -> Any:
        if not isinstance(value, TensorBase | np.ndarray | np.generic):
            return value
        layout = next(declared_layouts, None)
        if layout is None and key == "composite" and isinstance(value, TensorBase):
            return value
        preference = layout.storage if layout else call.preference
        result: Any = value
        if not isinstance(value, TensorBase):
            result = TensorHooks.from_host(name, value, call.device, preference)
        if layout:
            _check_declared(name, key, result._layout, layout)
        return result.to_storage(preference)

    return nested_map(place_result, returned)


def _check_declared(name: str, key: str, actual: Layout, declared: Layout) -> None:
    """Raise unless a kernel's result has the shape and dtype that the result rule gave."""
    if (actual.shape, actual.dtype) != (declared.shape, declared.dtype):
        raise ValueError(
            f"{name}: the {key} kernel returned {actual.dtype} of shape {actual.shape}, "
            f"but the result rule says {declared.dtype} of shape {declared.shape}"
        )
