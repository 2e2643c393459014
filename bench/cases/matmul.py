"""Matrix multiplication and linear layers."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import Case, normal, scale_size
from bench.libraries import Library

_TOLERANCES = {"float16": 1e-3, "float64": 1e-12}


def _values(shape: tuple[int, ...], dtype: str, seed: int) -> NDArray[Any]:
    return np.asarray(normal(*shape, seed=seed), dtype)


def _bytes(dtype: str, *shapes: tuple[int, ...]) -> int:
    return sum(map(math.prod, shapes)) * np.dtype(dtype).itemsize


def _case(
    a_shape: tuple[int, ...],
    b_shape: tuple[int, ...],
    dtype: str = "float32",
    target: float | None = None,
) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "numpy" and dtype == "float16":
            return None  # it has no fast kernel, and would take minutes
        x, y = (
            library.upload(_values(a_shape, dtype, 0)),
            library.upload(_values(b_shape, dtype, 1)),
        )
        return lambda: x @ y

    def float32_reference() -> NDArray[Any]:
        return np.float32(_values(a_shape, dtype, 0)) @ np.float32(_values(b_shape, dtype, 1))

    return Case(
        f"matmul {dtype} " + " @ ".join("x".join(map(str, shape)) for shape in (a_shape, b_shape)),
        prepare,
        target=target,
        tolerance=_TOLERANCES.get(dtype, 1e-5),
        reference=float32_reference if dtype == "float16" else None,
        moved_bytes=_bytes(dtype, a_shape, b_shape, (*a_shape[:-1], b_shape[-1])),
        work={dtype: 2 * math.prod(a_shape) * b_shape[-1]},
    )


def _gram(rows: int, columns: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any]:
        x = library.upload(normal(rows, columns))
        return lambda: x.T @ x

    work = {"float32": 2 * rows * columns**2}
    return Case(f"matmul float32 X.T @ X, {rows}x{columns}", prepare, work=work)


def _linear(rows: tuple[int, ...], features: int, outputs: int, dtype: str) -> Case:
    shapes = (*rows, features), (outputs, features), (outputs,)

    def values() -> list[NDArray[Any]]:
        return [_values(shape, dtype, seed) for seed, shape in enumerate(shapes)]

    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name not in ("vkarray", "torch"):
            return None
        layers = library.xp.nn if library.name == "vkarray" else library.xp.nn.functional
        x, weight, bias = map(library.upload, values())
        return lambda: layers.linear(x, weight, bias)

    def float32_reference() -> NDArray[Any]:
        x, weight, bias = (np.asarray(each, np.float32) for each in values())
        return np.asarray(x @ weight.T + bias)

    return Case(
        f"linear {dtype} {'x'.join(map(str, shapes[0]))} to {outputs}",
        prepare,
        tolerance=_TOLERANCES.get(dtype, 1e-5),
        reference=float32_reference,
        moved_bytes=_bytes(dtype, *shapes, (*rows, outputs)),
        work={dtype: 2 * math.prod(shapes[0]) * outputs},
    )


def cases(small: bool) -> Iterator[Case]:
    # Small cases have sides that are 16 times shorter, or less so under `bench.growth`.
    divisor = 16 // scale_size(1, 2) if small else 1
    side = 4096 // divisor
    square = (side,) * 2
    batch = scale_size(64) if small else 1024
    yield _case(square, square, target=0.8)
    yield _case(square, square, "float16", target=0.55)
    yield _case((side // 8, side), (side, 14336 // divisor), "float16")
    for n in (side // 2, side, 2 * side):
        yield _case((n, n), (n, n), "float64", target=0.42)
    m, k, n = (size // divisor for size in (6000, 7000, 6500))
    yield _case((m, k), (k, n), "float64", target=0.42)
    yield _gram(500_000 // divisor**2, 256)
    yield _case((side // 2 - 1,) * 2, (side // 2 - 1,) * 2, "float16")
    yield _case((batch, 64, 64), (batch, 64, 64))
    yield _linear((16,), side, 14336 // divisor, "float16")
    for dtype in ("float16", "float32"):
        yield _linear((3 if small else 32, 197), 768 // divisor, 3072 // divisor, dtype)
