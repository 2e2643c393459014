"""The rule for skipping a test on a device that lacks a dtype: only if the test requested it.

A test requests a dtype through its parameters or its `needs` mark. It also does so by passing the
failing function that dtype, or an integer that only that dtype can hold. If vkarray chose the
unsupported dtype itself, that is a bug, and the test fails.
"""

import functools
import inspect
import re
import traceback
from pathlib import Path

import numpy as np

from vkarray._core.dtypes import ALL, OPTIONAL
from vkarray._runtime.device import default_device, narrow_dtype

_MISSING_FEATURE_ERROR = re.compile(r"dtype (\w+) needs the feature")
_OVERFLOW_ERROR = re.compile(r"(fit in|bounds for) u?int32|this device's integers")
_TESTS = str(Path(__file__).parents[1])


@functools.cache
def missing_dtypes():
    """The dtypes that the default device lacks."""
    return {dtype for dtype in OPTIONAL if device_dtype(dtype) != dtype}


def asks_for_missing_textures(parameters):
    """Whether a test's parameters name a texture, on a device that has only Buffers."""
    asks = any(isinstance(x, str) and x in ("texture2d", "texture3d") for x in parameters.values())
    return asks and not default_device().features["pushDescriptor"]


def supported_dtypes():
    """The dtypes that the device has, for a test that goes through all of them."""
    return [dtype for dtype in ALL if dtype not in missing_dtypes()]


def device_dtype(dtype):
    """The dtype that a host array of this dtype gets on the device."""
    return narrow_dtype(default_device(), np.dtype(dtype))


def in_device_precision(array):
    """Cast a host array to its dtype on the device, so that NumPy starts from the same values."""
    with np.errstate(over="ignore"):
        return array.astype(device_dtype(array.dtype), copy=False)


def missing_dtypes_in(value):
    """The unsupported dtypes that a value names. A host array names none, as it is narrowed."""
    if hasattr(value, "options"):  # a Call
        return missing_dtypes_in([value.args, value.options])
    if isinstance(value, dict):
        return missing_dtypes_in([*value.values()])
    if isinstance(value, list | tuple):
        return set().union(*map(missing_dtypes_in, value[:100]))
    if isinstance(value, str):
        return set().union(*(_spellings().get(word, ()) for word in re.findall(r"\w+", value)))
    if isinstance(value, np.dtype):
        return missing_dtypes() & {value.newbyteorder("=")}
    if isinstance(value, type) and value not in (int, float, complex):  # those mean the default
        return {dtype for dtype in missing_dtypes() if value is dtype.type}
    return set()


@functools.cache
def _spellings():
    return {word: {dtype} for dtype in missing_dtypes() for word in (dtype.name, dtype.str[1:])}


def _holds_a_wide_integer(value):
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_a_wide_integer, value.values() if type(value) is dict else value))
    is_64_bit = isinstance(value, np.ndarray | np.generic) and value.dtype.name in (
        "int64",
        "uint64",
    )
    return (is_64_bit or type(value) is int) and bool(np.any((value < -(2**31)) | (value >= 2**31)))


def _arguments(error):
    """The arguments of the call from a test into vkarray that raised `error`."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    last = max(n for n, f in enumerate(frames) if f.f_code.co_filename.startswith(_TESTS))
    if last + 1 == len(frames):
        return []
    call = inspect.getargvalues(frames[last + 1])
    return [call.locals.get(name) for name in (*call.args, call.varargs, call.keywords)]


def requested_missing_dtype(error):
    """The name of the unsupported dtype that caused `error`, if the test requested it."""
    if isinstance(error, BaseExceptionGroup):  # from Hypothesis
        names = [requested_missing_dtype(each) for each in error.exceptions]
        return names[0] if all(names) else None
    if isinstance(error, TypeError) and (match := _MISSING_FEATURE_ERROR.search(str(error))):
        return match[1] if np.dtype(match[1]) in missing_dtypes_in(_arguments(error)) else None
    if isinstance(error, OverflowError | ValueError) and _OVERFLOW_ERROR.search(str(error)):
        return (
            "int64"
            if missing_dtypes_in("int64") and _holds_a_wide_integer(_arguments(error))
            else None
        )
    # `pytest.raises` may have replaced the original error with its own.
    return error.__context__ and requested_missing_dtype(error.__context__)
