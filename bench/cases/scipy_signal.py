"""Recursive filters, spectra, resampling and convolution against `cupyx.scipy.signal`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness import Case, normal, scale_exponent
from bench.libraries import NUMPY, Library


def _case(name: str, shape: tuple[int, ...], function: Callable[[Any, Any, Any], Any]) -> Case:
    """`function` takes the module, the signal, and a low-pass filter of order 8."""

    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        signal = library.scipy("signal")
        design = NUMPY.scipy("signal").butter
        sos, x = design(8, 0.1, output="sos").astype(np.float32), library.upload(normal(*shape))
        # CuPy wants its filter on the device, and the others on the host.
        sos = library.upload(sos) if library.name == "cupy" else sos
        return lambda: function(signal, x, sos)

    label = "x".join(map(str, shape)) if len(shape) > 1 else f"2^{shape[0].bit_length() - 1}"
    return Case(f"{name} {label}", prepare, target=0.6, peers=("cupy",), tolerance=1e-4)


def cases(small: bool) -> Iterator[Case]:
    size = 1 << (scale_exponent(16) if small else 24)
    for shape in [(size,), (size // 1024, 1024), (1 << 14,)]:
        yield _case("sosfilt", shape, lambda signal, x, sos: signal.sosfilt(sos, x))
    for shape in [(size,), (1 << 14,)]:
        yield _case("welch", shape, lambda signal, x, _: signal.welch(x)[1])
    yield _case("sosfiltfilt", (size,), lambda signal, x, sos: signal.sosfiltfilt(sos, x))
    yield _case("resample_poly 3/2", (size,), lambda signal, x, _: signal.resample_poly(x, 3, 2))
    yield _case("oaconvolve 4001", (size,), lambda signal, x, _: signal.oaconvolve(x, x[:4001]))
    yield _case(
        "convolve2d 5x5", (size // 1024, 1024), lambda signal, x, _: signal.convolve2d(x, x[:5, :5])
    )
