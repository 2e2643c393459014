"""Conjugate gradients on a Poisson matrix, against `cupyx.scipy`."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.harness import Case, normal, scale_size
from bench.libraries import Library

_PACKAGES = {"vkarray": "vkarray.scipy", "cupy": "cupyx.scipy", "numpy": "scipy"}


def _cg(side: int, steps: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name not in _PACKAGES:
            return None
        host = importlib.import_module("scipy.sparse")
        sparse = importlib.import_module(f"{_PACKAGES[library.name]}.sparse")
        linalg = importlib.import_module(f"{sparse.__name__}.linalg")
        line = host.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
        a = sparse.csr_matrix(host.csr_matrix(host.kronsum(line, line)))
        b = library.upload(normal(side * side).astype(np.float64))
        return lambda: linalg.cg(a, b, rtol=0, maxiter=steps)[0]

    # A step reads five entries and an offset for each row, and makes 11 passes over vectors.
    moved_bytes = steps * side**2 * (5 * 12 + 4 + 11 * 8)
    name = f"cg, {steps} steps on {side}x{side} unknowns"
    return Case(name, prepare, target=0.6, peers=("cupy",), moved_bytes=moved_bytes)


def cases(small: bool) -> Iterator[Case]:
    if small:
        yield _cg(scale_size(32, 2), 10)
    else:
        yield from (_cg(1000, 200), _cg(100, 200))
