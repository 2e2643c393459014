"""Calls of the real libraries' functions, on host copies of a script's tensors and matrices."""

import functools
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable
from typing import Any

from vkarray._core import transfer_guard
from vkarray._core.nesting import nested_map
from vkarray._cupy.arrays import is_on_device, is_our_matrix
from vkarray._tensor.fallback import on_host
from vkarray._tensor.tensor import VkTensor


def to_host(value: Any) -> Any:
    """`value`, with host copies for the tensors and sparse matrices in it."""
    if not has_device_data([value]):
        return value  # and not a copy of its lists
    transfer_guard.check("a tensor is copied to the host, for code that takes only NumPy's arrays")
    return nested_map(
        lambda x: x.to_numpy()[()] if isinstance(x, VkTensor) else _to_scipy(x), value
    )


def give_host_copies(classes: Iterable[type], names: Iterable[str]) -> None:
    """Make those of these methods that each real class has get host copies of their arguments."""

    def converting(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(self: Any, /, *args: Any, **options: Any) -> Any:
            return method(self, *to_host(args), **options)

        return call

    for cls, name in itertools.product(classes, names):
        if hasattr(cls, name):
            setattr(cls, name, converting(getattr(cls, name)))


def has_device_data(values: Iterable[Any]) -> bool:
    for value in values:
        if is_on_device(value):
            return True
        if isinstance(value, list | tuple | dict) and has_device_data(
            value.values() if isinstance(value, dict) else value
        ):
            return True
    return False


def _to_scipy(value: Any) -> Any:
    return value.to_scipy() if is_our_matrix(value) else value


def _is_callback(value: Any) -> bool:
    is_decorated = callable(value) and hasattr(value, "__wrapped__")
    return is_decorated or inspect.isroutine(value) or isinstance(value, functools.partial)


class _Callback:
    """A script's function, for a caller that takes only host arrays as its results."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)  # SciPy reads its signature and its attributes
        self._function = function

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return to_host(self._function(*args, **options))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Callback, (self._function,)


def for_host(function: Callable[..., Any], *, callbacks: bool = False) -> Callable[..., Any]:
    """`function`, given SciPy's matrices for ours. `callbacks` converts their results too."""

    def convert(value: Any) -> Any:
        if isinstance(value, HostFunction):
            return value.__wrapped__
        return _Callback(value) if callbacks and _is_callback(value) else _to_scipy(value)

    def call(*args: Any, **options: Any) -> Any:
        args, options = nested_map(convert, (args, options))
        return function(*args, **options)

    return call


class HostFunction:
    """Runs a function on host copies, as a counted fall-back, and uploads what it returns."""

    __wrapped__: Callable[..., Any]

    def __init__(self, path: str, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._path = path

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        is_scipy = self._path.startswith("scipy.")
        if not is_scipy and not has_device_data([args, options]):
            return self.__wrapped__(*args, **options)
        function = for_host(self.__wrapped__, callbacks=is_scipy)
        return self._with_host_methods(on_host(self._path, function, args, options))

    def _with_host_methods(self, result: Any) -> Any:
        """A sparse factorisation's `solve` is compiled code, which refuses tensors."""
        if inspect.isbuiltin(result):
            return HostFunction(f"{self._path}.{result.__name__}", result)
        linalg = sys.modules.get("scipy.sparse.linalg")
        return _Factors(result) if linalg and isinstance(result, linalg.SuperLU) else result

    def __reduce__(self) -> tuple[Any, ...]:
        return HostFunction, (self._path, self.__wrapped__)


class _Factors:
    """SciPy's `SuperLU`, whose `solve` takes tensors too."""

    def __init__(self, factors: Any) -> None:
        self._factors = factors
        self.solve = HostFunction("scipy.sparse.linalg.SuperLU.solve", factors.solve)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_factors"), name)
