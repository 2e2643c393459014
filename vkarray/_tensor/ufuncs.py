"""NumPy's ufuncs on tensors: `np.sin(x)` and `ndarray * x` run our operator where we have one."""

from typing import Any

import numpy as np

from vkarray._dispatch.direct import admit_host, nested_map
from vkarray._storage.cell import Stored
from vkarray._tensor import host, indexing
from vkarray._tensor.ops import COMPARISONS, compare, ops, power

# Filled in by the kernels, as they are defined.
operator_names: dict[np.ufunc, str] = {}


def call(
    x: Any, ufunc: np.ufunc, method: str, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """`x.__array_ufunc__`."""
    name = operator_names.get(ufunc)
    if name is None or method != "__call__" or options.keys() - {"out"}:
        return _on_host(x, ufunc, method, args, options)
    (out,) = options.get("out", (None,))
    if isinstance(out, Stored) and name not in COMPARISONS:
        return getattr(ops, name).into(out, *args)
    if name in COMPARISONS:
        result = compare(name, *args)
    else:
        result = power(*args) if name == "pow" else getattr(ops, name)(*args)
    if out is None:
        return result
    if isinstance(out, np.ndarray):
        np.copyto(out, host.download(result))
    else:
        indexing.assign(out, result)
    return out


def _on_host(
    x: Any, ufunc: np.ufunc, method: str, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    name = f"numpy.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    admit_host(name)
    targets = args[:1] if method == "at" else options.get("out", ())
    args, options = nested_map(
        lambda a: np.asarray(a) if isinstance(a, Stored) else a, (args, options)
    )
    returned = getattr(ufunc, method)(*args, **options)
    written = args[:1] if method == "at" else options.get("out", ())
    for target, values in zip(targets, written, strict=True):
        if target is not values:
            indexing.assign(target, values)
    originals = {id(values): target for target, values in zip(targets, written, strict=True)}

    def settle(value: Any) -> Any:
        if id(value) in originals or value is None:
            return originals.get(id(value))
        return host.upload(name, value, x.device, x.storage)

    return nested_map(settle, returned)
