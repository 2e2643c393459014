"""Random samples. Libraries give different values, so the check is on their moments."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import Case
from bench.libraries import Library


def _moments(values: NDArray[Any]) -> NDArray[Any]:
    return np.array([np.mean(values**power) for power in (1, 2, 4)])


def _case(name: str, method: str, in_torch: str, power: int, target: float | None = None) -> Case:
    def prepare(library: Library) -> Callable[[], Any]:
        xp, size = library.xp, 1 << power
        if library.name == "torch":
            device = library.upload(np.zeros(1)).device
            return lambda: getattr(xp, in_torch)(size, device=device)
        # CuPy's older interface is cuRAND's own, and its faster one.
        source = xp.random if library.name == "cupy" else xp.random.default_rng(0)
        sample = getattr(source, method)
        return lambda: sample(size, dtype=np.float32)

    return Case(
        f"{name} float32 samples, 2^{power}",
        prepare,
        target,
        moved_bytes=4 << power,
        tolerance=20 / 2 ** (min(power, 22) / 2),  # over four deviations of the fourth moment
        summary=_moments,
    )


def cases(small: bool) -> Iterator[Case]:
    power = 18 if small else 26
    yield _case("normal", "standard_normal", "randn", power, target=1.0)
    yield _case("uniform", "random", "rand", power)
