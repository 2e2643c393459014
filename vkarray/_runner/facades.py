"""The modules that a script gets for `numpy`, `scipy`, `cupy` and `cupyx`."""

import functools
import importlib
import importlib.util
import inspect
from collections.abc import Callable
from types import GenericAlias, ModuleType
from typing import Any

import numpy as np

from vkarray._runner.scipy_fallback import HostFunction
from vkarray._tensor.tensor import VkTensor

# Our module for each top-level name.
ROOTS = {
    "numpy": "vkarray",
    "scipy": "vkarray.scipy",
    "cupy": "vkarray.cupy",
    "cupyx": "vkarray.cupyx",
}
# Scripts test these to learn which features they may use, so they describe the real library.
_FROM_THE_REAL_ONE = ("__version__", "version", "__all__")


class _EitherArrayType(type):
    def __instancecheck__(cls, value: Any) -> bool:
        if cls is not ndarray:  # a script's own subclass
            return super().__instancecheck__(value)
        return isinstance(value, VkTensor | np.ndarray)

    def __eq__(cls, other: object) -> bool:
        return cls is other or (cls is ndarray and (other is VkTensor or other is np.ndarray))

    __hash__ = type.__hash__


class ndarray(np.ndarray, metaclass=_EitherArrayType):
    """A script's `np.ndarray`. Installed packages give it real arrays, so both kinds count."""

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if cls is ndarray:
            return VkTensor(*args, **options)
        return super().__new__(cls, *args, **options)

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        return GenericAlias(cls, parameters)


class Facade(ModuleType):
    """A module with our names, and the real module's for those that we lack."""

    def __init__(self, real_name: str, ours: ModuleType | None) -> None:
        super().__init__(ours.__name__ if ours else real_name, ours.__doc__ if ours else None)
        self.__real_name, self.__ours = real_name, ours

    def __getattr__(self, name: str) -> Any:
        path, ours = f"{self.__real_name}.{name}", self.__ours
        if path == "numpy.ndarray":
            value: Any = ndarray
        elif ours and name not in _FROM_THE_REAL_ONE and hasattr(ours, name):
            value = getattr(ours, name)
            if isinstance(value, ModuleType) and value.__name__.startswith("vkarray"):
                value = _facade(path, value)
        elif name == "__all__" and not _exists(self.__real_name):
            value = [each for each in dir(ours) if not each.startswith("_")]
        else:
            value = self.__real_attribute(name)
        setattr(self, name, value)  # so that later look-ups cost nothing
        return value

    def __real_attribute(self, name: str) -> Any:
        path = f"{self.__real_name}.{name}"
        if self.__ours and not _exists(self.__real_name):
            return getattr(self.__ours, name)  # for its AttributeError
        real = importlib.import_module(self.__real_name)
        is_unloaded_module = not hasattr(real, name) and name.isidentifier() and _exists(path)
        value = importlib.import_module(path) if is_unloaded_module else getattr(real, name)
        if not path.startswith("scipy."):  # NumPy's own protocols count its fall-backs
            return value
        if isinstance(value, ModuleType):
            return _facade(path, None) if value.__name__ == path else value
        return HostFunction(self.__real_name, name) if inspect.isroutine(value) else value

    def __dir__(self) -> list[str]:
        return sorted({*dir(self.__ours), *getattr(self, "__all__", ())})


_facade: Callable[[str, ModuleType | None], ModuleType] = functools.cache(Facade)


def _exists(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


@functools.cache
def find(name: str) -> ModuleType:
    """The module that the script's `import name` means."""
    parent_name, _, last = name.rpartition(".")
    is_cupy = name.startswith("cupy")  # there is no real one to fall back to
    if not parent_name:
        ours = importlib.import_module(ROOTS[name])
        return ours if is_cupy else _facade(name, ours)
    if isinstance(module := getattr(find(parent_name), last, None), ModuleType):
        return module
    if is_cupy or not _exists(name):
        reason = ": vkarray does not have it" if is_cupy else ""
        raise ModuleNotFoundError(f"No module named {name!r}{reason}", name=name)
    return importlib.import_module(name)  # a function of that name hides it
