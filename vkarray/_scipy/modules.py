"""What a module of `vkarray.scipy` does for a name that it does not hold."""

import importlib
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

from vkarray._core import interrupts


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

    SciPy's other functions are never returned, since they would copy tensors to the host.
    """
    scipy_name = module.removeprefix("vkarray.")

    def find(name: str) -> Any:
        if name in submodules:
            # Retrying an interrupted import would define the module's operators twice.
            with interrupts.deferred():
                return importlib.import_module(f"{module}.{name}")
        if name in reexported:
            return getattr(import_scipy(name, scipy_name.removeprefix("scipy.")), name)
        raise AttributeError(
            f"module {module!r} has no attribute {name!r}: vkarray has only a part of SciPy. If "
            f"SciPy has {scipy_name}.{name}, call that on a host copy, numpy.asarray(x)",
            name=name,
        )

    return find
