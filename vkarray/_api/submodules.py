"""The public submodules, each imported when it is first named."""

import importlib
from typing import Any

from vkarray._api.numpy.absent import explain
from vkarray._core import interrupts
from vkarray._tensor.upward import package

SUBMODULES = (
    "emath",
    "fft",
    "lib",
    "linalg",
    "nn",
    "ops",
    "polynomial",
    "random",
    "special",
    "testing",
    "typing",
)


def names() -> list[str]:
    """`dir(vk)`."""
    return sorted({*vars(package), *SUBMODULES})


def find(name: str) -> Any:
    """`vk.<name>`, for a name that the package does not hold yet."""
    if name in SUBMODULES:
        with interrupts.deferred():  # a module imported again would define its operators twice
            return importlib.import_module(f"vkarray.{name}")
    if name == "__all__":  # so that `from vkarray import *` brings the submodules too
        return [each for each in names() if not each.startswith("_")]
    explain(name)
