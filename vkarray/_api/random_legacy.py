"""`RandomState`, and NumPy's module-level functions, which are the methods of a shared one."""

from typing import SupportsIndex

from numpy.typing import DTypeLike

from vkarray._api import random_choice, random_samples
from vkarray._api.arguments import TensorLike
from vkarray._api.random_choice import Shuffled
from vkarray._api.random_generator import Source
from vkarray._api.random_samples import Size
from vkarray._api.random_stream import Seed, seeded
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "RandomState",
    "choice",
    "exponential",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_normal",
    "uniform",
]


class RandomState(Source):
    """NumPy's older spellings of `Generator`'s methods. A seed gives the same values in both."""

    __module__ = "vkarray.random"

    def seed(self, seed: Seed = None) -> None:
        """Start again from `seed`, which is as for `default_rng`."""
        self._stream = seeded("seed", seed)

    def rand(self, *shape: SupportsIndex) -> VkTensor:
        """Uniform samples in [0, 1), with one argument for each axis."""
        return random_samples.standard("rand", self._stream, "uniform", shape)

    def randn(self, *shape: SupportsIndex) -> VkTensor:
        """Standard normal samples, with one argument for each axis."""
        return random_samples.standard("randn", self._stream, "normal", shape)

    def randint(
        self,
        low: TensorLike,
        high: TensorLike | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> VkTensor:
        """Integers from `low` up to but not including `high`. See `Generator.integers`."""
        return random_samples.integers("randint", self._stream, low, high, size, dtype, False)

    def random(self, size: Size = None) -> VkTensor:
        """Uniform samples in [0, 1)."""
        return random_samples.standard("random", self._stream, "uniform", size)

    random_sample = random

    def standard_normal(self, size: Size = None) -> VkTensor:
        """Normal samples of mean 0 and deviation 1."""
        return random_samples.standard("standard_normal", self._stream, "normal", size)

    def uniform(self, low: TensorLike = 0.0, high: TensorLike = 1.0, size: Size = None) -> VkTensor:
        """Uniform samples between `low` and `high`, which here may come in either order."""
        return random_samples.uniform(self._stream, low, high, size, ordered=False)

    def choice(
        self, a: TensorLike, size: Size = None, replace: bool = True, p: TensorLike | None = None
    ) -> VkTensor:
        """Items of `a` along its first axis, or integers below `a`. See `Generator.choice`."""
        return random_choice.choice(self._stream, a, size, replace, p, 0)

    def permutation(self, x: TensorLike) -> VkTensor:
        """A copy of `x` in random order along its first axis. An integer means a range."""
        return random_choice.permutation(self._stream, x, 0)

    def shuffle(self, x: Shuffled) -> None:
        """Reorder a tensor, a NumPy array or a list in place, along its first axis."""
        random_choice.shuffle(self._stream, x, 0)


_shared = RandomState()
choice = _shared.choice
exponential = _shared.exponential
normal = _shared.normal
permutation = _shared.permutation
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
seed = _shared.seed
shuffle = _shared.shuffle
standard_normal = _shared.standard_normal
uniform = _shared.uniform
