"""The NumPy fallback for non-numeric data: strings, dates, records and objects.

The manual calls such data "labels". A tensor cannot hold it, so it stays in NumPy arrays.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numpy as np

from vkarray._core.errors import OperandTypeError
from vkarray._core.nesting import require_acyclic
from vkarray._dispatch.direct import host_fallback
from vkarray._tensor import fallback
from vkarray._tensor.tensor import VkTensor

Function = TypeVar("Function", bound=Callable[..., Any])

# The values of these keywords are strings, but they are settings, not data.
_STRING_OPTIONS = {"casting", "dtype", "kind", "mode", "order", "side"}


def _leaves(value: Any) -> Iterator[Any]:
    """The items of nested lists and tuples."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def is_non_numeric_dtype(dtype: Any) -> bool:
    # The kinds are objects (O), strings (S, U, T), dates (M) and durations (m). Records have field
    # names. Any other dtype of kind "V", such as bfloat16, holds numbers.
    return getattr(dtype, "kind", "f") in "OSUTMm" or bool(getattr(dtype, "names", None))


def _is_non_numeric(value: Any) -> bool:
    return isinstance(value, str) or is_non_numeric_dtype(getattr(value, "dtype", None))


def call_numpy(name: str, /, *args: Any, **options: Any) -> Any:
    """Call `numpy.<name>` and upload its numeric results.

    If an argument is a tensor, it is read back, and the call counts as a host fallback, which
    the user's settings may report or forbid.
    """
    require_acyclic(name, [args, *options.values()])
    has_tensor = any(isinstance(leaf, VkTensor) for leaf in _leaves([args, *options.values()]))
    with host_fallback(f"{name} of labels") if has_tensor else contextlib.nullcontext():
        return fallback.run_on_copies(name, getattr(np, name), args, options)


def accepts_non_numeric(function: Function) -> Function:
    """A decorator that calls NumPy's function instead when an argument is non-numeric.

    It suits functions that only move, sort or compare elements. A call that passes `storage=` or
    `device=` asks for a tensor, so it still raises.
    """

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return function(*args, **options)
        except OperandTypeError:
            data_options = [value for name, value in options.items() if name not in _STRING_OPTIONS]
            wants_tensor = options.get("storage") or options.get("device")
            if wants_tensor or not any(map(_is_non_numeric, _leaves([args, data_options]))):
                raise
        return call_numpy(function.__name__, *args, **options)

    return cast(Function, call)
