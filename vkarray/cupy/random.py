"""`vk.random`, whose legacy distributions here also take CuPy's keyword `dtype`."""

import typing as _typing

from vkarray import random as _random
from vkarray._cupy.random import FUNCTIONS as _FUNCTIONS
from vkarray._cupy.random import RandomState as RandomState

globals().update(_FUNCTIONS)


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        return [each for each in dir(_random) if each[0] != "_"]
    return getattr(_random, name)
