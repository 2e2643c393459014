"""A CSR matrix times a vector or a matrix, with rows of equal and of very unequal lengths."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse

from bench.harness import Case, normal
from bench.libraries import Library


@functools.cache
def _poisson(side: int) -> Any:
    """The five-point Laplacian on a square grid."""
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    matrix = scipy.sparse.kronsum(line, line, format="csr")
    matrix.eliminate_zeros()
    return matrix


@functools.cache
def _power_law(side: int) -> Any:
    """A Chung-Lu graph of side² shuffled nodes: mean degree up to 16, and exponent 7/3."""
    nodes, rng = side**2, np.random.default_rng(0)
    labels = rng.permutation(nodes).astype("int32")
    ends = labels[(rng.random((2, 16 * nodes)) ** 4 * nodes).astype("int32")]
    return scipy.sparse.csr_array((rng.random(16 * nodes), tuple(ends)), shape=(nodes, nodes))


def _case(make: Callable[[int], Any], side: int, dtype: str, *columns: int) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        if library.name == "torch":
            return None
        sparse = library.scipy("sparse")
        a = sparse.csr_matrix(scipy.sparse.csr_matrix(make(side), dtype=dtype))
        x = library.upload(normal(side**2, *columns).astype(dtype))
        return lambda: a @ x

    kind = "Poisson" if make is _poisson else "power-law"
    operand = f"{columns[0]} columns" if columns else "vector"
    name = f"csr @ {operand}, {kind} {side**2} rows {dtype}"
    return Case(name, prepare, target=0.6, peers=("cupy",))


def cases(small: bool) -> Iterator[Case]:
    # Each full-size matrix has over 10⁷ entries.
    for make, side in ((_poisson, 100 if small else 1500), (_power_law, 64 if small else 1024)):
        yield _case(make, side, "float32")
        yield _case(make, side, "float64")
        yield _case(make, side, "float32", 32)
    yield _case(_poisson, 32, "float32")
