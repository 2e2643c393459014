"""Products of matrices and vectors."""

from collections.abc import Callable, Iterator
from typing import Any

from bench.harness import Case, normal
from bench.libraries import Library


def _case(a: tuple[int, ...], b: tuple[int, ...]) -> Case:
    def prepare(library: Library) -> Callable[[], Any]:
        x, y = library.upload(normal(*a)), library.upload(normal(*b, seed=1))
        return lambda: x @ y

    return Case("matmul " + " @ ".join("x".join(map(str, shape)) for shape in (a, b)), prepare)


def cases(small: bool) -> Iterator[Case]:
    side = 256 if small else 4096
    yield _case((side, side), (side, side))
    yield _case((side // 4, 64, 64), (side // 4, 64, 64))
    yield _case((side, side), (side,))
    yield _case((side,), (side, side))
