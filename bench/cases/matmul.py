"""Products of matrices."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import Case, normal
from bench.libraries import Library

_TOLERANCES = {"float16": 1e-3, "float64": 1e-12}


def _values(shape: tuple[int, ...], dtype: str, seed: int) -> NDArray[Any]:
    return np.asarray(normal(*shape, seed=seed), dtype)


def _case(
    a: tuple[int, ...], b: tuple[int, ...], dtype: str = "float32", target: float | None = None
) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "numpy" and dtype == "float16":
            return None  # it has no fast kernel, and would take minutes
        x, y = library.upload(_values(a, dtype, 0)), library.upload(_values(b, dtype, 1))
        return lambda: x @ y

    def in_float32() -> NDArray[Any]:
        return np.float32(_values(a, dtype, 0)) @ np.float32(_values(b, dtype, 1))

    return Case(
        f"matmul {dtype} " + " @ ".join("x".join(map(str, shape)) for shape in (a, b)),
        prepare,
        target,
        tolerance=_TOLERANCES.get(dtype, 1e-5),
        reference=in_float32 if dtype == "float16" else None,
    )


def _gram(rows: int, columns: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any]:
        x = library.upload(normal(rows, columns))
        return lambda: x.T @ x

    return Case(f"matmul float32 X.T @ X, {rows}x{columns}", prepare)


def cases(small: bool) -> Iterator[Case]:
    scale = 16 if small else 1
    side = 4096 // scale
    square, half = (side,) * 2, (side // 2,) * 2
    yield _case(square, square, target=0.8)
    yield _case(square, square, "float16", target=0.4)
    yield _case((side // 8, side), (side, 14336 // scale), "float16")
    yield _case(half, half, "float64")
    yield _gram(500_000 // scale**2, 256)
