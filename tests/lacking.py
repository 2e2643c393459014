"""The one rule by which a test is skipped on a device that lacks a dtype: the test asked for it.

It asked if the dtype is among its parameters or in its `needs` mark, which is for values that only
that dtype holds, or if it named the dtype to the function that refused it.
A refusal of a dtype that vkarray chose by itself is a fault, and fails the test.
"""

import functools
import inspect
import re
import traceback
from pathlib import Path

import numpy as np

from vkarray._core.dtypes import OPTIONAL
from vkarray._runtime.device import default_device, narrowed

_REFUSAL = re.compile(r"dtype (\w+) needs the feature")
_TESTS = str(Path(__file__).parent)


@functools.cache
def dtypes():
    return {dtype for dtype in OPTIONAL if stand_in(dtype) != dtype}


def stand_in(dtype):
    """The dtype in which the device holds a host array of this one."""
    return narrowed(default_device(), np.dtype(dtype))


def held(array):
    """A host array as the device would hold it, so that NumPy starts from the same values."""
    with np.errstate(over="ignore"):
        return array.astype(stand_in(array.dtype), copy=False)


def named_in(value):
    """The lacking dtypes that a value spells. A host array spells none, since it narrows."""
    if hasattr(value, "options"):  # a Call
        return named_in([value.args, value.options])
    if isinstance(value, dict):
        return named_in([*value.values()])
    if isinstance(value, list | tuple):
        return set().union(*map(named_in, value[:100]))
    if isinstance(value, str):
        return set().union(*(_spellings().get(word, ()) for word in re.findall(r"\w+", value)))
    if isinstance(value, np.dtype):
        return dtypes() & {value.newbyteorder("=")}
    if isinstance(value, type) and value not in (int, float, complex):  # those mean the default
        return {dtype for dtype in dtypes() if value is dtype.type}
    return set()


@functools.cache
def _spellings():
    return {word: {dtype} for dtype in dtypes() for word in (dtype.name, dtype.str[1:])}


def asked_for(error):
    """The lacking dtype that `error` refuses, if the line of the test that raised it named it."""
    if isinstance(error, BaseExceptionGroup):  # from Hypothesis
        found = [asked_for(each) for each in error.exceptions]
        return found[0] if all(found) else None
    refusal = _REFUSAL.search(str(error))
    if not (refusal and isinstance(error, TypeError)):
        return error.__context__ and asked_for(error.__context__)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    last = max(n for n, f in enumerate(frames) if f.f_code.co_filename.startswith(_TESTS))
    given = inspect.getargvalues(frames[last + 1])
    arguments = [given.locals.get(name) for name in (*given.args, given.varargs, given.keywords)]
    return refusal[1] if np.dtype(refusal[1]) in named_in(arguments) else None
