"""SciPy's own functions, for a script that calls one that vkarray lacks."""

import functools
import importlib
import sys
from typing import Any

from vkarray._core.nesting import nested_map
from vkarray._tensor.fallback import on_host


class HostFunction:
    """Runs SciPy's function on host copies, as a counted fall-back, and uploads what it returns."""

    def __init__(self, module: str, name: str) -> None:
        self._path = module, name
        self._function = getattr(importlib.import_module(module), name)
        functools.update_wrapper(self, self._function, updated=())

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return on_host(".".join(self._path), self._with_scipy_matrices, args, options)

    def _with_scipy_matrices(self, /, *args: Any, **options: Any) -> Any:
        args, options = nested_map(_to_scipy, (args, options))
        return self._function(*args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return HostFunction, self._path


def _to_scipy(value: Any) -> Any:
    sparse = sys.modules.get("vkarray.scipy.sparse")
    return value.to_scipy() if sparse and sparse.issparse(value) else value
