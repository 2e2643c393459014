"""The host fall-back: runs a NumPy function on host copies of tensors."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vkarray._core import dtypes
from vkarray._core.nesting import nested_map
from vkarray._dispatch.direct import host_fallback
from vkarray._graph.tensors import TensorBase, TensorHooks
from vkarray._runtime.device import default_device
from vkarray._storage.kinds import as_preference
from vkarray._tensor import host, indexing, narrowing


def is_supported(dtype: Any) -> bool:
    try:
        dtypes.as_dtype("dtype", dtype)
    except TypeError:
        return False
    return True


def downloaded(value: Any, copies: dict[int, tuple[Any, Any]]) -> Any:
    """`value` with host copies for its tensors. Records each (tensor, copy) in `copies`, by id."""

    def download(x: Any) -> Any:
        if not isinstance(x, TensorBase):
            return x
        if id(x) not in copies:
            copies[id(x)] = x, host.download(x)
            copies[id(x)][1].flags.writeable = x._type.writeable
        return copies[id(x)][1]

    return nested_map(download, value)


def on_host(
    name: str, function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """`run_on_copies`, counted in `vk.stats()` and subject to `VKARRAY_HOST_FALLBACK`."""
    with host_fallback(name):
        return run_on_copies(name, function, args, options)


def run_on_copies(
    name: str, function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """Run a function on host copies. Upload its numeric results, and any copy that it changes."""
    copies: dict[int, tuple[Any, Any]] = {}
    originals = {id(each): each for each in (*args, *options.values(), *_outputs(options))}
    args, options = downloaded((tuple(args), dict(options)), copies)
    old_contents = [array.tobytes() for _, array in copies.values()]
    returned = function(*args, **options)
    for (x, array), old in zip(copies.values(), old_contents, strict=True):
        if array.tobytes() != old:
            indexing.assign(x, array)
    originals |= {id(array): x for x, array in copies.values()}
    first_tensor = next((x for x, _ in copies.values()), None)

    def upload_result(value: Any) -> Any:
        """An argument that is returned maps back to the caller's own object."""
        if id(value) in originals:
            return originals[id(value)]
        is_numpy_value = type(value) is np.ndarray or isinstance(value, np.generic)
        if not is_numpy_value or not is_supported(value.dtype):
            return value
        device = default_device() if first_tensor is None else first_tensor.device
        preference = as_preference(name, None) if first_tensor is None else first_tensor.storage
        # A 64-bit result is the user's data only if an argument had 64 bits too.
        if value.dtype.kind in "fc":
            narrowing.warn_if_narrowed(name, [*args, *options.values()], device, value.dtype)
        result = host.upload(TensorHooks.cls, name, value, device, preference, cast_to="float32")
        return result[()] if isinstance(value, np.generic) else result

    return nested_map(upload_result, returned)


def _outputs(options: Mapping[str, Any]) -> tuple[Any, ...]:
    out = options.get("out")
    return out if isinstance(out, tuple) else ()
