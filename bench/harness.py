"""The definition of a benchmark case, and the code that checks and times one."""

import functools
import importlib
import importlib.util
import math
import pkgutil
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import cases
from bench.libraries import NUMPY, Library

# A GPU runs at 58% of its bandwidth for the first 0.4 s of Vulkan work.
_FIRST_WARMUP_SECONDS = 0.6
_WARMUP_SECONDS = 0.06
# A round is a run of calls that is timed as a whole. It aims for this length.
_ROUND_SECONDS = 0.02
_ROUNDS = 5
_CHECKED_ELEMENTS = 1 << 22
# Each chunk of this many random values has its own generator, so threads can fill them in parallel.
_RANDOM_CHUNK = 1 << 22

_warmed_up: set[str] = set()
# Multiplies the element count of every small case. Only `python -m bench.growth` changes it.
size_factor = ContextVar("growth", default=1)


def scale_size(size: int, axes: int = 1) -> int:
    """The length of one axis of a small case, when `size_factor` is spread over `axes` axes."""
    return size * round(math.pow(size_factor.get(), 1 / axes))


def scale_exponent(exponent: int) -> int:
    """Like `scale_size`, for a size that is given as a power of two."""
    return scale_size(1 << exponent).bit_length() - 1


@dataclass(frozen=True)
class Case:
    """One piece of work, to be timed in each library.

    Attributes:
        prepare: Uploads the operands and returns the call to time, or `None` if the library has no
            such call.
        target: The minimum speed-up that vkarray should have over the fastest of `peers`.
        peers: The libraries that `target` is set against. The published ratio is always against
            the faster of PyTorch and CuPy.
        moved_bytes: The minimum memory traffic of any method. With `work` it gives the roofline.
        tolerance: The limit on the norm of the error divided by the norm of the reference.
        compiles: Whether the case also runs under torch.compile and jax.jit.
        reference: Computes the expected result. By default, NumPy's call does.
        summary: Maps a result to the values to compare, for results that differ between libraries,
            such as random samples.
        min_rate: A second target, in calls per second.
        work: The minimum count of floating-point operations, by dtype. The key "bus" has the bytes
            moved between the host and the device.
        family: The module of `bench.cases` that has the case.
    """

    name: str
    prepare: Callable[[Library], Callable[[], Any] | None]
    target: float | None = None
    peers: tuple[str, ...] = ("torch", "cupy")
    moved_bytes: int = 0
    tolerance: float = 1e-5
    compiles: bool = False
    reference: Callable[[], NDArray[Any]] | None = None
    summary: Callable[[NDArray[Any]], NDArray[Any]] = lambda values: values
    min_rate: float | None = None
    work: Mapping[str, float] = field(default_factory=dict)
    family: str = ""


def all_cases(small: bool) -> list[Case]:
    families = [each.name for each in pkgutil.iter_modules(cases.__path__)]
    if not importlib.util.find_spec("scipy"):
        families = [each for each in families if not each.startswith("scipy_")]
    return [
        replace(case, family=family)
        for family in families
        for case in importlib.import_module(f"{cases.__name__}.{family}").cases(small)
    ]


@functools.cache
def _normal_pool(size: int, seed: int) -> NDArray[np.float32]:
    pool = np.empty(size, np.float32)

    def fill(start: int) -> None:
        generator = np.random.default_rng((seed, start))
        generator.standard_normal(dtype=np.float32, out=pool[start : start + _RANDOM_CHUNK])

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, size, _RANDOM_CHUNK)))
    return pool


def normal(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    """Standard normal values, shared between cases: do not write to them."""
    return _normal_pool(math.prod(shape), seed).reshape(shape)


def _sample_result(
    case: Case, library: Library, result: Any
) -> tuple[tuple[int, ...], NDArray[Any]]:
    """A result's shape, and `case.summary` of its values. Large results are sampled at a stride."""
    if isinstance(result, float):
        return (), np.array([result])
    if isinstance(result, tuple):
        samples = [_sample_result(case, library, each)[1] for each in result]
        return tuple(len(each) for each in samples), np.concatenate(samples)
    # An odd stride does not stay in the same few columns of a power-of-two shape.
    step = math.prod(result.shape) // _CHECKED_ELEMENTS | 1
    values = (NUMPY if isinstance(result, np.ndarray) else library).download(
        result.reshape(-1)[::step]
    )
    return tuple(result.shape), case.summary(values.astype(np.result_type(values, np.float64)))


def seconds_per_call(library: Library, call: Callable[[], Any]) -> float:
    """The median over several rounds of calls, in wall time until the device has finished."""

    def time_round(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            library.submit(call())
        library.wait()
        return (time.perf_counter() - start) / calls

    time_round(1)  # a second call may still compile or allocate, so it precedes the warm-up
    warmup_seconds = _WARMUP_SECONDS if library.name in _warmed_up else _FIRST_WARMUP_SECONDS
    _warmed_up.add(library.name)
    calls, warm_until = 1, time.perf_counter() + warmup_seconds
    while time.perf_counter() < warm_until:
        calls = max(1, min(4 * calls, int(_ROUND_SECONDS / time_round(calls))))
    return statistics.median(time_round(calls) for _ in range(_ROUNDS))


def check(case: Case, libraries: list[Library], *, quick: bool = False) -> dict[str, Any]:
    """Make a case's first call in each library, and check it. The last library must be NumPy."""
    first_seconds: dict[str, float] = {}
    errors: dict[str, float] = {}
    compiled: dict[str, Callable[[], Any]] = {}  # kept, since compiling again may take long
    reference = _sample_result(case, NUMPY, case.reference()) if case.reference else None
    has_peer = any(library.name in ("torch", "cupy") for library in libraries)
    if quick and has_peer and "numpy" not in case.peers:
        libraries = libraries[:-1]
    for library in reversed(libraries):
        call = case.prepare(library) if case.compiles or not library.compile else None
        if call is None:
            continue
        library.wait()
        start = time.perf_counter()
        result = call()
        library.submit(result)
        library.wait()
        first_seconds[library.name] = time.perf_counter() - start
        if reference is None and library.name == "vkarray":  # no other library has the call
            reference = _sample_result(case, NUMPY, case.prepare(NUMPY)())
        shape, values = sample = _sample_result(case, library, result)
        # Without a reference, the first library's result becomes it.
        expected_shape, expected = reference = reference or sample
        errors[library.name] = (
            float(np.linalg.norm(values - expected) / np.linalg.norm(expected))
            if shape == expected_shape
            else math.inf
        )
        if library.compile:
            compiled[library.name] = call
        del result, call
        library.release()
    return {
        "name": case.name,
        "family": case.family,
        "compiled": compiled,
        "first_seconds": first_seconds,
        "errors": errors,
        "correct": errors["vkarray"] <= case.tolerance,
    }


def measure(case: Case, libraries: list[Library], checked: dict[str, Any]) -> dict[str, Any]:
    """Time a case in each library that `check` ran, and add the times to its result."""
    seconds: dict[str, float] = {}
    compiled = checked.pop("compiled")
    for library in libraries:
        if library.name not in checked["first_seconds"]:
            continue
        call = compiled.pop(library.name, None) or case.prepare(library)
        if library.name == "numpy" and checked["first_seconds"]["numpy"] > _ROUND_SECONDS:
            seconds["numpy"] = timeit.timeit(call, number=1)
        else:
            seconds[library.name] = seconds_per_call(library, call)
        del call
        library.release()

    def fastest(names: Iterable[str]) -> str | None:
        return min(
            (name for name in names if name in seconds), key=seconds.__getitem__, default=None
        )

    peer, target_peer = fastest(("torch", "cupy")) or fastest(["numpy"]), fastest(case.peers)
    return checked | {
        "seconds": seconds,
        "gigabytes_per_second": case.moved_bytes / seconds["vkarray"] / 1e9 or None,
        "work": {"memory": case.moved_bytes, **case.work},
        "peer": peer,
        "ratio": seconds[peer] / seconds["vkarray"] if peer else None,
        "target_peer": target_peer,
        "target": case.target if target_peer else None,
        "least_rate": case.min_rate,
    }
