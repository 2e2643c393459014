"""Lazy imports: `vkarray` loads its submodules, functions and constants on first use."""

import functools
import importlib
import sys
from typing import Any

from vkarray._api.missing_names import raise_missing_name
from vkarray._api.released_paths import MovedModuleFinder
from vkarray._core import interrupts
from vkarray._core.concurrency import at_fork
from vkarray._tensor.public_api import package

SUBMODULES = (
    "emath",
    "fft",
    "lib",
    "linalg",
    "nn",
    "ops",
    "polynomial",
    "random",
    "scipy",
    "special",
    "testing",
    "typing",
)
# `from vkarray import *` must not replace the real packages of these names.
_OTHER_LIBRARIES = ("cupy", "cupyx", "scipy")
_NAMESPACE = "vkarray._api.namespace"


@functools.cache
def _add_namespace() -> None:
    """Copy the top-level functions and constants into `package`, the module `vkarray`."""
    with interrupts.deferred():
        for name, value in vars(importlib.import_module(_NAMESPACE)).items():
            vars(package).setdefault(name, value)


def _finish_importing() -> None:
    """Finish any import that another thread has begun, or a forked child would deadlock on it."""
    if _NAMESPACE in sys.modules:
        _add_namespace()


at_fork(before=_finish_importing)
sys.meta_path.append(MovedModuleFinder())


def names() -> list[str]:
    """`dir(vk)`."""
    _add_namespace()
    return sorted({*vars(package), *SUBMODULES})


def find(name: str) -> Any:
    """`vk.<name>`, for a name that the package does not hold yet."""
    if name in SUBMODULES:
        # Delay Ctrl-C: retrying an interrupted import would define the module's operators twice.
        with interrupts.deferred():
            return importlib.import_module(f"vkarray.{name}")
    if name == "__all__":  # so that `from vkarray import *` brings the submodules too
        return [each for each in names() if each[0] != "_" and each not in _OTHER_LIBRARIES]
    _add_namespace()
    return vars(package)[name] if name in vars(package) else raise_missing_name(name)
