"""A function that both vkarray and the real library have, and the choice between the two."""

import contextlib
import functools
import inspect
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vkarray._core import activity
from vkarray._dispatch.direct import host_fallback
from vkarray._graph import recording
from vkarray._runner import host_calls
from vkarray._runtime.device import require_dtype
from vkarray._runtime.device_errors import ErrorLog
from vkarray._tensor.fallback import run_on_copies
from vkarray._tensor.tensor import VkTensor

_NUMBERS = frozenset({bool, int, float, complex, *np.sctypeDict.values()})
# These return their first argument or a view of it, or write to it. An upload would lose writes.
_ALIASING = frozenset({
    "array_split", "as_strided", "asanyarray", "asarray", "asarray_chkfinite", "ascontiguousarray",
    "asfortranarray", "astype", "at", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_to",
    "diagonal", "dsplit", "expand_dims", "flip", "fliplr", "flipud", "hsplit", "imag",
    "matrix_transpose", "moveaxis", "permute_dims", "ravel", "real", "require", "reshape",
    "rollaxis", "rot90", "sliding_window_view", "split", "squeeze", "swapaxes", "transpose",
    "unstack", "vsplit",
})  # fmt: skip
_UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")
# Their errors are not refusals: one is an earlier call's, and the other is the device's limit.
_NOT_REFUSING = (ErrorLog.raise_any.__code__, require_dtype.__code__)


class SharedFunction:
    """Calls our function, unless the real one is needed for the script to do what it did."""

    def __init__(self, path: str, ours: Callable[..., Any], is_ufunc: bool = False) -> None:
        functools.update_wrapper(self, ours, updated=())
        self._path, self._ours, self._is_ufunc = path, ours, is_ufunc
        self._is_numpy = path.startswith("numpy.")
        self._aliases = self._is_numpy and path.rpartition(".")[2] in _ALIASING

    @functools.cached_property
    def _real(self) -> Any:
        """The real function, or None if there is none. SciPy is imported only for this."""
        with contextlib.suppress(ImportError, AttributeError):
            return pkgutil.resolve_name(self._path)
        return None

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if args and type(args[0]) is not VkTensor and self._stays_on_host(args, options):
            return self._real(*args, **options)
        try:
            return self._ours(*args, **options)
        except (TypeError, ValueError, NotImplementedError) as error:
            if not _can_retry(error, [*args, *options.values()]) or self._real is None:
                raise
        # If the call is simply wrong, this raises the real error, and nothing is counted.
        with activity.span("host", self._path):
            function = host_calls.for_host(self._real, callbacks=True)
            result = run_on_copies(self._path, function, args, options)
        host_fallback(self._path)  # counts it, and applies the policy
        return result

    def _stays_on_host(self, args: Sequence[Any], options: Mapping[str, Any]) -> bool:
        first = args[0]
        if self._is_ufunc and _NUMBERS.issuperset(map(type, args)):
            wanted = True  # the result is a number that Python takes, with no wait for the device
        elif type(first) is np.ndarray:
            wanted = self._aliases or (self._is_numpy and any(map(_has_own_rules, args[1:])))
        else:
            wanted = self._is_numpy and any(map(_has_own_rules, args))
        if not wanted or self._real is None:
            return False
        return not host_calls.has_device_data([args, options]) and not _names_device(options)

    def __getattr__(self, name: str) -> Any:
        value = getattr(object.__getattribute__(self, "_ours"), name)
        if name in _UFUNC_METHODS:
            value = vars(self)[name] = SharedFunction(f"{self._path}.{name}", value)
        return value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(np.add, np.ufunc)` holds."""
        return type(self._ours) if self._is_ufunc else type(self)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._ours

    def __hash__(self) -> int:
        return hash(self._ours)

    def __repr__(self) -> str:
        return repr(self._ours)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _restore, (self._path, self._ours, self._is_ufunc)


def _restore(path: str, ours: Callable[..., Any], is_ufunc: bool) -> SharedFunction:
    return SharedFunction(path, ours, is_ufunc)


def _has_own_rules(value: Any) -> bool:
    """Whether it has labels, units, a mask or a matrix product, which a tensor would not keep."""
    kind = type(value)
    if kind is np.ndarray or kind is VkTensor or kind is np.memmap:
        return False
    return hasattr(kind, "__array_ufunc__") and not kind.__module__.startswith("vkarray")


def _names_device(options: Mapping[str, Any]) -> bool:
    return "storage" in options or options.get("device") not in (None, "cpu")


def _can_retry(error: Exception, arguments: Sequence[Any]) -> bool:
    """Whether our function refused its arguments, and left them fit for a second call."""
    if isinstance(error, np.linalg.LinAlgError) or any(isinstance(x, Iterator) for x in arguments):
        return False
    if recording.current():  # a capture cannot read tensors, and would hide this error
        return False
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    callbacks = [getattr(x, "__code__", None) for x in arguments if inspect.isroutine(x)]
    return not any(code in codes for code in (*_NOT_REFUSING, *callbacks))
