"""What a module of `vkarray.scipy` does for a name that it does not hold."""

import importlib
import sys
from collections.abc import Callable, Collection
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from vkarray._core import interrupts

# For each module that has been imported: the names that it passes on from SciPy.
REEXPORTED: dict[str, frozenset[str]] = {}


def import_scipy(op: str, module: str) -> ModuleType:
    """SciPy's own `module`, such as "signal", for work on a few parameters on the host."""
    try:
        return importlib.import_module(f"scipy.{module}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{op} needs SciPy: pip install 'vkarray[scipy]'", name="scipy"
        ) from error


def module_getattr(
    module: str, *, submodules: Collection[str] = (), reexported: Collection[str] = ()
) -> Callable[[str], Any]:
    """A module's `__getattr__`, which loads its `submodules` and SciPy's `reexported` helpers.

    SciPy's other functions are never returned, since they would copy tensors to the host. This also
    gives the module a `__dir__` and an `__all__` that have the names which load on first use.
    """
    scipy_name, namespace = module.removeprefix("vkarray."), vars(sys.modules[module])
    REEXPORTED[module] = frozenset(reexported)

    def names() -> list[str]:
        # `help` and `import *` get every listed name, so list none that would raise.
        available = reexported if reexported and find_spec("scipy") else ()
        return sorted({*namespace, *submodules, *available})

    def find(name: str) -> Any:
        if name in submodules:
            # Retrying an interrupted import would define the module's operators twice.
            with interrupts.deferred():
                return importlib.import_module(f"{module}.{name}")
        if name in reexported:
            return getattr(import_scipy(name, scipy_name.removeprefix("scipy.")), name)
        if name == "__all__":
            return [each for each in names() if not each.startswith("_")]
        message = f"module {module!r} has no attribute {name!r}"
        if not name.startswith("_"):
            message += (
                f": vkarray has only a part of SciPy. If SciPy has {scipy_name}.{name}, call that "
                "on a host copy, numpy.asarray(x)"
            )
        raise AttributeError(message, name=name)

    namespace["__dir__"] = names
    return find
