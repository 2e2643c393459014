"""Puts vkarray's functions in SciPy's module. They take and return host arrays there."""

import functools
import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from scipy._lib._array_api import xp_capabilities_table

import vkarray as vk

# The names of vkarray's functions that the current test has called.
called: set[str] = set()


def to_host(value: Any) -> Any:
    """`value`, with each tensor in it as a NumPy array or scalar."""
    if isinstance(value, vk.VkTensor):
        array = value.to_numpy()
        return array[()] if vk.isscalar(value) else array
    if type(value) in (tuple, list):
        return type(value)(map(to_host, value))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(to_host, value))
    if type(value) is dict:
        return {key: to_host(each) for key, each in value.items()}
    return value


def _bridged(name: str, ours: Callable[..., Any], theirs: Any) -> Callable[..., Any]:
    @functools.wraps(theirs)
    def call(*args: Any, **options: Any) -> Any:
        called.add(name)
        result = to_host(ours(*args, **options))
        vk.synchronize()  # a device-side error belongs to this call
        return result

    if isinstance(theirs, np.ufunc):  # the tests read its `types` and the like
        for attribute in ("nin", "nout", "nargs", "types"):
            setattr(call, attribute, getattr(theirs, attribute))
    if theirs in xp_capabilities_table:  # the tests look up their marks there
        xp_capabilities_table[call] = xp_capabilities_table[theirs]
    return call


def install(module: str) -> None:
    """Replace each function of `scipy.<module>` that vkarray has. Call it before collection."""
    ours, theirs = import_module(f"vkarray.scipy.{module}"), import_module(f"scipy.{module}")
    for name, value in vars(ours).items():
        is_function = callable(value) and not inspect.isclass(value)
        if is_function and name[0] != "_" and getattr(theirs, name, value) is not value:
            setattr(theirs, name, _bridged(name, value, getattr(theirs, name)))
