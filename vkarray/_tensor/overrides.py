"""`__array_ufunc__` and `__array_function__`: NumPy's own functions, called on tensors.

Each call goes to vkarray's function of the same name, or else falls back to NumPy on the host.
"""

import functools
import inspect
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from vkarray._core import transfer_guard
from vkarray._core.errors import OperandTypeError
from vkarray._graph.tensors import TensorBase
from vkarray._tensor import deferral, host
from vkarray._tensor.fallback import downloaded, is_supported, on_host
from vkarray._tensor.public_api import package

# The modules whose ufuncs vkarray has, each with the prefix of those names in vkarray.
_UFUNC_MODULES = {"numpy": "", "scipy.special": "special."}
# These write to their first argument. If that is a host array, NumPy has to do the work.
_IN_PLACE_FUNCTIONS = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
_UNSUPPORTED = object()
_counterparts: dict[tuple[np.ufunc, str], tuple[str, Any]] = {}


def _find_public(path: str) -> Any:
    member = package
    for name in path.split("."):
        member = getattr(member, name, None)
    return member


def _counterpart(ufunc: np.ufunc, method: str) -> tuple[str, Any]:
    """The name of a ufunc's method, and our function for it if there is one."""
    name = ufunc.__name__
    modules = (
        each for each in _UFUNC_MODULES if getattr(sys.modules.get(each), name, None) is ufunc
    )
    module = next(modules, None)
    path = name if method == "__call__" else f"{name}.{method}"
    if module is None:  # one from `frompyfunc`, which must not be kept alive
        return path, None
    return _counterparts.setdefault(
        (ufunc, method), (f"{module}.{path}", _find_public(_UFUNC_MODULES[module] + path))
    )


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """`__array_ufunc__`. An expression such as `np.float32(2) * x` also arrives here."""
    if options or not deferral.plain_types.issuperset(map(type, args)):
        result = deferral.call(ufunc, method, args, options)
        if result is not deferral.NOT_DEFERRED:
            return result
    name, function = _counterparts.get((ufunc, method)) or _counterpart(ufunc, method)
    if function and not options and method == "__call__":
        try:
            return function(*args)
        except OperandTypeError:
            pass
    elif function and not _writes_to_host(method, args):
        our_options = (
            {**options, "out": options["out"][0]} if len(options.get("out", ())) == 1 else options
        )
        result = _try_call(function, None, args, our_options)
        if result is not _UNSUPPORTED:
            return result
    return on_host(name, getattr(ufunc, method), args, options)


def call_function(
    numpy_function: Any, types: Collection[type], args: Sequence[Any], options: dict[str, Any]
) -> Any:
    """`__array_function__`."""
    if not all(issubclass(each, TensorBase | np.ndarray) for each in types):
        return NotImplemented  # an array that wraps others, such as Dask's, knows what to do
    name = f"{numpy_function.__module__}.{numpy_function.__name__}"
    name = name.replace("lib._scimath_impl", "lib.scimath")  # as NumPy 2.1 has it
    function = _find_public(name.removeprefix("numpy.").replace("lib.scimath", "emath"))
    if (
        function
        and name.startswith("numpy.")
        and not _writes_to_host(numpy_function.__name__, args)
    ):
        result = _try_call(function, numpy_function, args, options)
        if result is not _UNSUPPORTED:
            return result
    if name == "numpy.empty_like" and np.dtype(options.get("dtype")).names:
        # Dask asks for this to learn whether chunks can hold records, and has another way if not.
        raise TypeError(f"empty_like: a tensor cannot hold the records {options['dtype']}")
    if name == "numpy.broadcast_arrays":  # with objects or strings, which can stay where they are
        shape = np.broadcast_shapes(*map(np.shape, args))
        return tuple(np.broadcast_to(each, shape) for each in args)
    if name == "numpy.copyto" and _writes_to_host("copyto", args):  # a download, not a fall-back
        transfer_guard.check("numpy.copyto copies a tensor to the host")
        return np.copyto(*downloaded(args, {}), **downloaded(options, {}))
    # Skip NumPy's dispatch, or a tensor inside another container would bring the call back here.
    return on_host(name, getattr(numpy_function, "_implementation", numpy_function), args, options)


def _writes_to_host(name: str, args: Sequence[Any]) -> bool:
    return name in _IN_PLACE_FUNCTIONS and bool(args) and isinstance(args[0], np.ndarray)


def _try_call(
    function: Any, numpy_function: Any, args: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    """Our function's result, or `_UNSUPPORTED` if it does not take these keywords or dtypes."""
    if options or numpy_function is not None:
        mapping = _map_arguments(function, numpy_function, len(args))
        keywords = dict(zip(mapping.names, args[mapping.positional :], strict=False)) | dict(
            options
        )
        args = [
            *args[: mapping.positional],
            *(keywords.pop(each) for each in mapping.required if each in keywords),
        ]
        options = {
            name: value for name, value in keywords.items() if not mapping.omits(name, value)
        }
        if not all(map(mapping.takes, options)) or not is_supported(options.get("dtype")):
            return _UNSUPPORTED
    out = options.get("out")
    # A ufunc handles a host `out` itself, since `where` may keep some of the old values.
    has_host_out = isinstance(out, np.ndarray) and not isinstance(function, package.ufunc)
    if isinstance(out, np.ndarray):  # as in `array += tensor`
        transfer_guard.check(f"{function.__name__} copies its result to an array on the host")
    try:
        result = function(*args, **({**options, "out": None} if has_host_out else options))
    except OperandTypeError:
        return _UNSUPPORTED
    if not has_host_out:
        return result
    assert isinstance(out, np.ndarray)
    if out.shape != result.shape:
        raise ValueError(
            f"{function.__name__}: a result of shape {result.shape} does not fit out of {out.shape}"
        )
    np.copyto(out, host.download(result), "unsafe")
    return out


class _ArgumentMap(NamedTuple):
    """Maps a call of NumPy's function to ours, whose leading parameters may have other names."""

    positional: int  # how many arguments stay positional
    names: Sequence[str]  # NumPy's names for the other positional arguments
    required: Sequence[str]  # NumPy's names for its required parameters after those
    defaults: Mapping[str, Any]  # NumPy's default values
    keywords: Collection[str] | None  # those that our function takes; `None` if it takes any

    def takes(self, name: str) -> bool:
        return self.keywords is None or name in self.keywords

    def omits(self, name: str, value: Any) -> bool:
        """Whether to drop an argument: NumPy's "no value", or its default for a keyword we lack."""
        default = self.defaults.get(name, _UNSUPPORTED)
        if type(value).__name__ == "_NoValueType":
            return True
        return not self.takes(name) and type(value) is type(default) and bool(value == default)


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # older NumPy gives none for functions written in C
        return []


@functools.cache
def _map_arguments(function: Any, numpy_function: Any, count: int) -> _ArgumentMap:
    """How to pass on a call that has `count` positional arguments."""
    ours, theirs = _parameters(function), _parameters(numpy_function)
    their_positional = [each for each in theirs if each.kind <= each.POSITIONAL_OR_KEYWORD]

    def stays_positional(index: int) -> bool:
        if len(their_positional) < count:
            return True
        their = their_positional[index]
        if their.default is their.empty or their.kind is their.POSITIONAL_ONLY:
            return True
        return index < len(ours) and (ours[index].name, ours[index].kind) == (
            their.name,
            their.kind,
        )

    positional = next((index for index in range(count) if not stays_positional(index)), count)
    our_keywords = (
        each.name for each in ours if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    )
    return _ArgumentMap(
        positional,
        [each.name for each in their_positional[positional:count]],
        [each.name for each in their_positional[count:] if each.default is each.empty],
        {each.name: each.default for each in theirs},
        None if any(each.kind is each.VAR_KEYWORD for each in ours) else frozenset(our_keywords),
    )
