"""Creation functions for evenly spaced values. `creation` exports them."""

import math
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vkarray._api.arguments import chosen_dtype
from vkarray._core import dtypes, shapes
from vkarray._core.dtypes import DType
from vkarray._runtime.device import DeviceLike, as_device, narrowed
from vkarray._storage.kinds import as_preference
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

Bound: TypeAlias = complex | np.number[Any] | VkTensor


def _as_number(op: str, name: str, value: Any, kinds: str) -> Any:
    """A Python integer, or a float of the precision that it was given in."""
    if isinstance(value, VkTensor | np.ndarray) and not value.shape:
        value = np.asarray(value)[()]
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if not isinstance(value, float | complex | np.inexact):
        raise TypeError(f"{op}: {name} must be a number, not {value!r}")
    dtypes.require_kind(op, name, np.result_type(value), kinds)
    return value


def _length(start: Any, stop: Any, step: Any) -> int:
    if step == 0:
        raise ZeroDivisionError("arange: step is zero")
    span = stop - start
    if isinstance(span, int) and isinstance(step, int):
        return max(shapes.ceil_div(span, step), 0)
    steps = span / step
    if not math.isfinite(steps):
        raise ValueError(f"arange: from {start} to {stop} by {step} has no finite length")
    underflowed = steps == 0 and span != 0 and (span > 0) == (step > 0)
    return 1 if underflowed else max(math.ceil(steps), 0)


def _in_range(value: Any, dtype: DType) -> int:
    if not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise OverflowError(f"arange: {value} is out of bounds for {dtype}")
    return int(value)


def _first_two(values: list[Any], dtype: DType) -> Any:
    """The first two elements, rounded to `dtype`, in the dtype that computes the others."""
    if dtype.kind in "iu":
        return np.array([_in_range(value, dtype) for value in values], dtype)
    rounded = np.array(values, dtypes.real_part(dtype))
    return rounded.astype(dtypes.INT8 if dtype.kind == "b" else dtypes.accumulator(rounded.dtype))


def arange(
    start: Bound,
    /,
    stop: Bound | None = None,
    step: Bound | None = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
    storage: str | None = None,
) -> VkTensor:
    """The real numbers from `start` up to but without `stop`, `step` apart. `arange(n)` is 0 to n.

    As in NumPy, the step that is used is the difference of the first two values once they are
    rounded to `dtype`, and rounding may make a float range reach `stop`; `linspace` avoids both.
    """
    given = {"start": 0, "stop": start} if stop is None else {"start": start, "stop": stop}
    given["step"] = 1 if step is None else step
    first, end, stride = (_as_number("arange", *each, "biuf") for each in given.items())
    whole = all(isinstance(each, int) for each in (first, end, stride))
    target, preference = as_device("arange", device), as_preference("arange", storage)
    wanted = chosen_dtype("arange", target, dtype, dtypes.INT64 if whole else dtypes.FLOAT64)
    with np.errstate(all="ignore"):
        length = _length(first, end, stride)
        if wanted.kind == "b" and length > 2:
            raise TypeError(f"arange: bool has two values, but the range has {length}")
        if dtype is None and whole and length:
            _in_range(first + (length - 1) * stride, wanted)
        leading = [first if length else 0, first + stride if length > 1 else 0]
        a, b = _first_two(leading, wanted)
        difference = b - a
    return ops.arange(
        a, difference, 1, b, shape=(length,), dtype=wanted, storage=preference, device=target
    )


def linspace(
    start: Bound,
    stop: Bound,
    /,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    storage: str | None = None,
) -> VkTensor:
    """`num` evenly spaced numbers from exactly `start` to exactly `stop`, or one step short of it.

    They are computed in the dtype that the ends imply, which is float64 for Python's real numbers,
    and then rounded to `dtype`: downward, for an integer dtype.
    """
    count = shapes.as_int("linspace", "num", num)
    if count < 0:
        raise ValueError(f"linspace: num is {count}, but must not be negative")
    ends = [_as_number("linspace", *each, "biufc") for each in [("start", start), ("stop", stop)]]
    target, preference = as_device("linspace", device), as_preference("linspace", storage)
    implied = dtypes.as_dtype("linspace", np.result_type(*ends, 0.0))
    wanted = chosen_dtype("linspace", target, dtype, implied)
    if implied.kind == "c" and wanted.kind in "iu":
        raise TypeError(f"linspace: complex ends cannot be rounded down to {wanted}")
    with np.errstate(all="ignore"):
        first, last = np.array(ends, implied)
        step = (last - first) / max(count - 1 if endpoint else count, 1)
        first, step, last = np.array([first, step, last]).astype(narrowed(target, implied))
    pin = count - 1 if endpoint else 0
    return ops.linspace(
        first, step, pin, last, shape=(count,), dtype=wanted, storage=preference, device=target
    )
