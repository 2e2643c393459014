"""CuPy's legacy random functions, which take a `dtype` that NumPy's do not."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from vkarray._api.array_creation.conversion import asarray
from vkarray._api.random import legacy
from vkarray._tensor.tensor import VkTensor

# These make no samples, or have a `dtype` of their own, or take it from their input.
_UNCHANGED = (
    *("bytes", "choice", "get_state", "permutation", "randint", "random_integers"),
    *("RandomState", "seed", "set_state", "shuffle"),
)


def _with_dtype(sample: Callable[..., Any]) -> Callable[..., VkTensor]:
    """`sample`, with its result cast to the keyword `dtype`. One sample is a 0-d tensor."""

    @functools.wraps(sample, assigned=("__name__", "__doc__"))
    def call(*args: Any, dtype: DTypeLike | None = None, **options: Any) -> VkTensor:
        samples = asarray(sample(*args, **options))
        result = asarray(samples, dtype)
        if sample.__name__ in ("rand", "random") and result.dtype != samples.dtype:
            # Rounding may give 1, which is outside the interval. Wrap it around.
            result = result * (result < 1)
        return result

    del call.__wrapped__  # so that `help` shows `dtype`
    return call


class RandomState(legacy.RandomState):
    """`vk.random.RandomState`, whose distributions also take the keyword `dtype`."""

    __module__ = "vkarray.cupy.random"


FUNCTIONS: dict[str, Any] = {}
for _name in set(legacy.__all__).difference(_UNCHANGED):
    FUNCTIONS[_name] = _with_dtype(getattr(legacy, _name))
    FUNCTIONS[_name].__module__, FUNCTIONS[_name].__qualname__ = "vkarray.cupy.random", _name
    if hasattr(RandomState, _name):
        setattr(RandomState, _name, _with_dtype(getattr(legacy.RandomState, _name)))
