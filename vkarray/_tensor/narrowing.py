"""The `PrecisionWarning` for float64 and complex128 data on a device that holds only 32 bits."""

import array
import contextlib
import warnings
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from vkarray._core import dtypes
from vkarray._core.callers import user_stacklevel
from vkarray._core.errors import PrecisionWarning
from vkarray._runtime.device import Device

_WIDE = {("f", 8): dtypes.FLOAT64, ("c", 16): dtypes.COMPLEX128}
_NARROW = (dtypes.FLOAT16, dtypes.FLOAT32, dtypes.COMPLEX64)

_warned = False


def warn_if_narrowed(op: str, values: Any, device: Device, cast_to: DTypeLike | None) -> None:
    """Warn, once per process, if `values` holds a 64-bit float array that `device` rounds.

    `cast_to` is the user's `dtype=`. If that has 32 bits or fewer, they asked for the rounding.
    """
    global _warned
    if _warned or device.features["shaderFloat64"] or _is_narrow(cast_to):
        return
    if (dtype := _wide_dtype(values)) is None:
        return
    narrow = dtypes.OPTIONAL[dtype][1]
    message = (
        f"{op}: {dtype} data becomes {narrow}, because {device} lacks the feature shaderFloat64. "
        f"Convert it first, as in a.astype('{narrow}'), or silence this with "
        "warnings.filterwarnings('ignore', category=vk.PrecisionWarning)"
    )
    warnings.warn(message, PrecisionWarning, stacklevel=user_stacklevel())
    _warned = True  # not reached if warnings are errors, so the next call raises too


def _is_narrow(dtype: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError):  # the caller reports a bad dtype
        return dtypes.as_dtype("dtype", dtype) in _NARROW
    return False


def _wide_dtype(values: Any) -> dtypes.DType | None:
    """float64 or complex128, if `values` is or holds such an array. A number is no array."""
    if isinstance(values, list | tuple):
        if all(issubclass(kind, Number) for kind in set(map(type, values))):
            return None
        return next((dtype for x in values if (dtype := _wide_dtype(x)) is not None), None)
    if isinstance(values, Number):
        return None
    if isinstance(values, memoryview | array.array) or hasattr(values, "__array__"):
        dtype = getattr(values, "dtype", None)
        with contextlib.suppress(ValueError):  # NumPy refuses an `__array__` that gives a tensor
            dtype = dtype if isinstance(dtype, np.dtype) else np.asarray(values).dtype
            return _WIDE.get((dtype.kind, dtype.itemsize))
    return None
