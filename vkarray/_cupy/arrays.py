"""CuPy's functions for moving arrays, and for code that takes arrays of either kind."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkarray._api.array_creation import conversion
from vkarray._api.mathematics import arithmetic
from vkarray._tensor.tensor import VkTensor

__all__ = ["array", "asarray", "asnumpy", "fuse", "get_array_module", "scatter_add"]


class Runner:
    # If so, a tensor may be what the script believes to be a NumPy array on the host.
    redirects_numpy = False


def asarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: Any = None,
    *,
    blocking: bool = False,
    **more: Any,
) -> VkTensor:
    """`vk.asarray`. Whatever `blocking` says, the host's data may be changed once this returns."""
    result = conversion.asarray(a, dtype, order, **more)
    # A script expects its writes to the device's copy to leave the host's array alone.
    must_copy = Runner.redirects_numpy and result is a and more.get("copy") is not False
    return result.copy("K") if must_copy else result


def array(obj: Any, *args: Any, blocking: bool = False, **more: Any) -> Any:
    """`vk.array`. Whatever `blocking` says, the host's data may be changed once this returns."""
    # CuPy still takes these by position, where NumPy 2 wants keywords.
    names = ("dtype", "copy", "order", "subok", "ndmin")
    if len(args) > len(names):
        raise TypeError(f"array: takes up to {len(names) + 1} arguments, not {len(args) + 1}")
    options = dict(**dict(zip(names, args, strict=False)), **more)
    if options.get("copy") is False:  # to CuPy this means only if needed
        options["copy"] = None
    return conversion.array(obj, **options)


def asnumpy(
    a: Any, stream: Any = None, order: Any = "C", out: Any = None, *, blocking: bool = True
) -> NDArray[Any]:
    """A NumPy array with the values of `a`, which may already be on the host.

    >>> import vkarray.cupy as cp
    >>> cp.asnumpy(cp.arange(3, dtype="int32"))
    array([0, 1, 2], dtype=int32)
    """
    if isinstance(a, VkTensor):
        return a.get(order=order, out=out)
    if out is None:
        return np.asarray(a, order=order)
    out[...] = a
    return out  # type: ignore[no-any-return]


def is_our_matrix(value: Any) -> bool:
    """Whether `value` is a `vkarray.scipy.sparse` matrix, without importing that module."""
    return type(value).__module__ == "vkarray.scipy.sparse"


def is_on_device(value: Any) -> bool:
    return isinstance(value, VkTensor) or is_our_matrix(value)


def get_array_module(*args: Any) -> ModuleType:
    """`vkarray.cupy` if any argument is a tensor or one of our sparse matrices, else NumPy.

    >>> import vkarray.cupy as cp
    >>> cp.get_array_module(cp.ones(2)) is cp, cp.get_array_module(np.ones(2)) is np
    (True, True)
    """
    return importlib.import_module("vkarray.cupy") if any(map(is_on_device, args)) else np


def fuse(function: Callable[..., Any] | None = None, /, *, kernel_name: str | None = None) -> Any:
    """A decorator that has nothing to do, since vkarray fuses all operators without it."""
    return function or (lambda decorated: decorated)


def scatter_add(a: VkTensor, slices: Any, value: Any) -> None:
    """`a[slices] += value`, where a repeated index adds each of its values: `vk.add.at`."""
    arithmetic.add.at(a, slices, value)
