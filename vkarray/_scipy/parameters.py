"""Parameters that are read on the host, such as sizes, factors and filter coefficients."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._core.callers import user_stacklevel
from vkarray._tensor.tensor import VkTensor


def on_host(values: Any) -> NDArray[Any]:
    """`values` as a NumPy array. For a tensor, this waits for the device."""
    return values.to_numpy() if isinstance(values, VkTensor) else np.asarray(values)


def as_float(op: str, name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{op}: {name} must be a real number, not {value!r}") from None


def as_finite(op: str, name: str, value: Any) -> float:
    if not math.isfinite(number := as_float(op, name, value)):
        raise ValueError(f"{op}: {name} must be finite, not {number}")
    return number


def warn(op: str, message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(f"{op}: {message}", category, stacklevel=user_stacklevel())
