"""A script's random generators, which it may pass to SciPy, pandas or scikit-learn.

Those accept only NumPy's classes. So each generator is NumPy's to them, and ours to the script.
"""

import sys
from typing import Any

import numpy as np

from vkarray import random
from vkarray._core.callers import is_installed, package_of
from vkarray._runner.host_calls import to_host


class _OursToTheScript:
    _ours: Any

    def __getattribute__(self, name: str) -> Any:
        caller = sys._getframe(1)
        is_library = is_installed(caller.f_code.co_filename) or package_of(caller) == "vkarray"
        if name.startswith("_") or name == "seed" or is_library:
            return super().__getattribute__(name)
        return getattr(self._ours, name)

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.get_state() if isinstance(self, RandomState) else self.bit_generator
        return _restore, (self._ours, state)


class Generator(_OursToTheScript, np.random.Generator):
    def __init__(self, ours: Any, bit_generator: np.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        self._ours = ours


class RandomState(_OursToTheScript, np.random.RandomState):
    def __init__(self, seed: Any = None) -> None:
        self._ours = random.RandomState(seed)
        super().__init__(to_host(seed))

    def seed(self, seed: Any = None) -> None:
        self._ours.seed(seed)
        super().seed(to_host(seed))


def _restore(ours: Any, state: Any) -> Any:
    if isinstance(state, np.random.BitGenerator):
        return Generator(ours, state)
    result = RandomState()
    result._ours = ours
    result.set_state(state)
    return result


def default_rng(seed: Any = None) -> Any:
    """A generator that is `vk.random.default_rng(seed)` to the script."""
    if isinstance(seed, np.random.Generator | random.Generator):
        return seed
    ours = random.default_rng(seed)
    if isinstance(seed, RandomState):  # `ours` continues the script's stream, which NumPy cannot
        return ours
    return Generator(ours, np.random.default_rng(to_host(seed)).bit_generator)


def seed(seed: Any = None) -> None:
    """Seed our global generator and NumPy's, from which installed packages draw."""
    random.seed(seed)
    np.random.seed(to_host(seed))
