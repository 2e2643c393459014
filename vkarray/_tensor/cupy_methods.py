"""`x.get()` and `x.set(a)`, CuPy's explicit copies to and from the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkarray._runtime.device import narrow_dtype
from vkarray._tensor import host, indexing, views


def get(x: Any, order: Any, out: Any) -> NDArray[Any]:
    if out is not None:
        _require_matching("get", "out", out, x)
        out[...] = host.download(x)
        return out  # type: ignore[no-any-return]
    letter = order.upper() if isinstance(order, str) else order
    if letter not in ("C", "F", "A"):
        raise ValueError(f"get: order must be one of 'C', 'F', 'A', not {order!r}")
    is_column_major = letter == "F" or (letter == "A" and views.is_column_major(x))
    return np.asarray(host.download(x), order="F" if is_column_major else "C")


def set_from(x: Any, array: Any) -> None:
    _require_matching("set", "arr", array, x)
    indexing.assign(x, array)


def _require_matching(op: str, name: str, array: Any, x: Any) -> None:
    # Under the runner, a script's NumPy arrays are tensors.
    if not isinstance(array, np.ndarray | type(x)):
        raise TypeError(f"{op}: {name} must be a NumPy array, not a {type(array).__name__}")
    if narrow_dtype(x.device, array.dtype.newbyteorder("=")) != x.dtype:
        raise TypeError(f"{op}: {name} has dtype {array.dtype}, but the tensor has {x.dtype}")
    if array.shape != x.shape:
        raise ValueError(f"{op}: {name} has shape {array.shape}, but the tensor has {x.shape}")
