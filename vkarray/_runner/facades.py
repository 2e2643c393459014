"""The modules that a script gets for `numpy`, `scipy`, `cupy` and `cupyx`."""

import functools
import importlib
import importlib.util
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

import vkarray
from vkarray._cupy import arrays
from vkarray._runner.classes import either
from vkarray._runner.functions import SharedFunction
from vkarray._runner.host_calls import HostFunction

# Our module for each top-level name.
ROOTS = {
    "numpy": "vkarray",
    "scipy": "vkarray.scipy",
    "cupy": "vkarray.cupy",
    "cupyx": "vkarray.cupyx",
    # We have no part of these. Many of their functions refuse tensors, so they get host copies.
    "PIL": None,
    "skimage": None,
    "sklearn": None,
}
# Scripts test these to learn which features they may use, so they describe the real library.
_FROM_THE_REAL_ONE = ("__version__", "version", "__all__")


class Facade(ModuleType):
    """A module with our names, and the real module's for those that we lack."""

    __slots__ = ("__ours", "__real_name")

    def __init__(self, real_name: str, ours: ModuleType | None) -> None:
        super().__init__(ours.__name__ if ours else real_name, ours.__doc__ if ours else None)
        self.__real_name, self.__ours = real_name, ours

    def __getattr__(self, name: str) -> Any:
        path, ours = f"{self.__real_name}.{name}", self.__ours
        if ours and name not in _FROM_THE_REAL_ONE and hasattr(ours, name):
            value = _adapted(path, getattr(ours, name))
        elif name == "__all__" and not _exists(self.__real_name):
            value = [each for each in dir(ours) if not each.startswith("_")]
        else:
            value = self.__real_attribute(name)
        if ours or callable(value) or isinstance(value, ModuleType):  # a setting may change
            vars(self)[name] = value  # so that later look-ups cost nothing
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_Facade") or self.__ours:
            super().__setattr__(name, value)
        else:
            vars(self).pop(name, None)
            setattr(importlib.import_module(self.__real_name), name, value)

    def __real_attribute(self, name: str) -> Any:
        path = f"{self.__real_name}.{name}"
        if self.__ours and not _exists(self.__real_name):
            return getattr(self.__ours, name)  # for its AttributeError
        real = importlib.import_module(self.__real_name)
        is_unloaded_module = not hasattr(real, name) and name.isidentifier() and _exists(path)
        value = importlib.import_module(path) if is_unloaded_module else getattr(real, name)
        if path.startswith("numpy."):  # NumPy's own protocols count its fall-backs
            return value
        if isinstance(value, ModuleType):
            return _facade(path, None) if value.__name__ == path else value
        if self.__real_name == "scipy.sparse" and hasattr(value, "tocsr"):
            return either(value)  # such as `lil_matrix`, which may be given one of ours
        is_public_function = inspect.isroutine(value) and not name.startswith("_")
        return HostFunction(path, value) if is_public_function else value

    def __dir__(self) -> list[str]:
        source = self.__ours or importlib.import_module(self.__real_name)
        return sorted({*dir(source), *getattr(self, "__all__", ())})

    def __reduce__(self) -> tuple[Any, ...]:
        """joblib and Dask pickle a script's functions together with the modules that they use."""
        return find, (self.__real_name,)


_facade: Callable[[str, ModuleType | None], ModuleType] = functools.cache(Facade)


def _adapted(path: str, ours: Any) -> Any:
    """What the script gets for a name that we have."""
    module, _, name = path.rpartition(".")
    if isinstance(ours, ModuleType):
        return _facade(path, ours) if ours.__name__.startswith("vkarray") else ours
    if path == "numpy.ndarray":
        return either(ours, np.ndarray)
    if module == "numpy.random":
        from vkarray._runner import generators

        if name == "Generator":
            return either(ours, np.random.Generator)
        is_replaced = name in ("RandomState", "default_rng", "seed")
        return getattr(generators, name) if is_replaced else ours
    if module == "scipy.sparse" and _exists(module):
        from vkarray._runner import sparse

        sparse.extend_classes(real := importlib.import_module(module))
        if name.startswith("issp"):
            return sparse.either_test(name, ours)
        if hasattr(ours, "tocsr"):
            return either(ours, getattr(real, name))
    is_ufunc = isinstance(ours, vkarray.ufunc)
    is_ours = inspect.isfunction(ours) and ours.__module__.startswith("vkarray")
    is_shared = is_ours and (module != "numpy" or hasattr(np, name))
    return SharedFunction(path, ours, is_ufunc) if is_ufunc or is_shared else ours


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
        our_name = ROOTS[name]
        module = importlib.import_module(our_name or name)
        if name == "numpy":
            arrays.Runner.redirects_numpy = True
        return module if is_cupy else _facade(name, module if our_name else None)
    if isinstance(member := getattr(find(parent_name), last, None), ModuleType):
        return member
    if is_cupy or not _exists(name):
        reason = ": vkarray does not have it" if is_cupy else ""
        raise ModuleNotFoundError(f"No module named {name!r}{reason}", name=name)
    return importlib.import_module(name)  # a function of that name hides it
