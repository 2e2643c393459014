"""A generator's state, and the draws that it hands out."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from vkarray._api.arguments import TensorLike
from vkarray._core.concurrency import new_lock
from vkarray._dispatch import recording
from vkarray._tensor.tensor import VkTensor

Seed: TypeAlias = (
    TensorLike
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | np.random.RandomState
    | None
)

_WORD = 2**32
_lock = new_lock()


class Draw(NamedTuple):
    """What one call's samples are a function of, as 32-bit words, the lowest first."""

    key0: int
    key1: int
    number0: int
    number1: int


class Stream:
    """A 64-bit key, and the 64-bit number of the next draw."""

    def __init__(self, key: int, number: int) -> None:
        self.key = key
        self.number = number

    def advance(self) -> Draw:
        """The next draw. Every sampler calls this once, and nothing else moves the count."""
        if recording.current():
            raise RuntimeError(
                "capture: the function draws random numbers, and each replay would repeat them. "
                "Draw them outside, and pass them as an argument"
            )
        with _lock:
            number = self.number
            self.number = (number + 1) % _WORD**2
        return Draw(self.key % _WORD, self.key // _WORD, number % _WORD, number // _WORD)


def seeded(op: str, seed: Any) -> Stream:
    """The first number comes from the seed too, so seeds are told apart by 128 bits."""
    key, number = _as_seed_sequence(op, seed).generate_state(2, np.uint64).tolist()
    return Stream(key, number)


def _as_seed_sequence(op: str, seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    if isinstance(seed, np.random.BitGenerator):
        seed = np.random.Generator(seed)
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        seed = int.from_bytes(seed.bytes(16), "little")
    if isinstance(seed, VkTensor | np.ndarray):
        seed = np.asarray(seed).tolist()
    try:
        return np.random.SeedSequence(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{op}: a seed must be one or more integers that are not negative, not {seed!r}"
        ) from None
