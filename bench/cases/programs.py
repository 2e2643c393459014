"""Whole programs, written once for every library as a NumPy user would write them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.harness import Case, normal, scale_exponent, scale_size
from bench.libraries import Library

_REPLAYED_STEP = "step of 200 operators, replayed"


def expression(xp: Any, x: Any, y: Any) -> Any:
    return xp.exp(-x * x / 2) * y + xp.sqrt(x * x + y * y) - 3 * x


def _normal_cdf(xp: Any, d: Any) -> Any:
    """Abramowitz and Stegun's formula 26.2.17."""
    k = 1 / (1 + 0.2316419 * xp.abs(d))
    series = 0.31938153 + k * (
        -0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))
    )
    tail = 0.3989422804014327 * xp.exp(-0.5 * d * d) * k * series
    return xp.where(d > 0, 1 - tail, tail)


def black_scholes(xp: Any, spot: Any, strike: Any, years: Any) -> Any:
    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    n1, n2 = _normal_cdf(xp, d1), _normal_cdf(xp, d1 - spread)
    discounted = strike * xp.exp(-rate * years)
    return spot * n1 - discounted * n2, discounted * (1 - n2) - spot * (1 - n1)


def heat(xp: Any, u: Any) -> Any:
    change = 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    if hasattr(u, "at"):  # JAX's arrays cannot be written to
        return u.at[1:-1, 1:-1].add(change)
    u[1:-1, 1:-1] += change
    return u


def n_body(xp: Any, position: Any, mass: Any) -> Any:
    offset = position[None, :, :] - position[:, None, :]
    squared = xp.sum(offset * offset, axis=-1) + 0.01
    pull = mass[None, :] / (squared * xp.sqrt(squared))
    return xp.sum(offset * pull[:, :, None], axis=1)


def nearest_centre(xp: Any, points: Any, centres: Any) -> Any:
    squared = xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1)
    return xp.sqrt(getattr(xp, "amin", xp.min)(squared, axis=1))


def small_step(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    """Forty layers of five operators."""
    for _ in range(40):
        x = xp.tanh(x @ weight + bias) * 0.5 + x
    return x


def _prepare(
    program: Callable[..., Any],
    inputs: Callable[[], Any],
    dtype: Any,
    is_replayed: bool,
    library: Library,
) -> Callable[[], Any] | None:
    # `heat` writes to its input, so it must not get the shared array.
    arguments = [library.upload(each.astype(dtype, copy=program is heat)) for each in inputs()]

    def function(*args: Any) -> Any:
        return program(library.xp, *args)

    if is_replayed and library.name != "numpy":
        # CuPy has no replay here: it refuses to capture a call of cuBLAS.
        return library.capture and library.capture(function, *arguments)
    return partial(library.compile(function) if library.compile else function, *arguments)


def cases(small: bool) -> Iterator[Case]:
    log2_elements, log2_options, log2_points = (
        map(scale_exponent, (20, 18, 10)) if small else (28, 24, 18)
    )
    side, bodies = (scale_size(512, 2), scale_size(512)) if small else (4096, 8192)
    # The name, the program, and a function that makes its inputs.
    programs: list[tuple[str, Callable[..., Any], Callable[[], Any]]] = [
        (
            f"expression 2^{log2_elements}",
            expression,
            lambda: [normal(2**log2_elements, seed=s) for s in (0, 1)],
        ),
        (
            f"Black-Scholes 2^{log2_options}",
            black_scholes,
            lambda: [np.abs(normal(2**log2_options, seed=s)) + 1 for s in (0, 1, 2)],
        ),
        (f"heat equation {side}x{side}", heat, lambda: [normal(side, side)]),
        (f"n-body {bodies}", n_body, lambda: [normal(bodies, 3), np.abs(normal(bodies))]),
        (
            f"nearest of 64 centres 2^{log2_points}x16",
            nearest_centre,
            lambda: [normal(2**log2_points, 16), normal(64, 16, seed=1)],
        ),
        *(
            (name, small_step, lambda: [normal(16, 64), normal(64, 64) / 32, normal(64)])
            for name in ("step of 200 operators", _REPLAYED_STEP)
        ),
    ]
    # The count of elements read and written, for the memory-bound programs.
    moved_elements = {
        expression: 3 * 2**log2_elements,
        black_scholes: 5 * 2**log2_options,
        heat: 2 * side**2,
    }
    for dtype in (np.float32, np.float64):
        for name, program, inputs in programs:
            yield Case(
                f"program: {name} {dtype.__name__}",
                partial(_prepare, program, inputs, dtype, name == _REPLAYED_STEP),
                target=0.8 if dtype is np.float32 and program is not small_step else None,
                peers=("torch.compile",),
                moved_bytes=moved_elements.get(program, 0) * np.dtype(dtype).itemsize,
                compiles=dtype is np.float32,
            )
