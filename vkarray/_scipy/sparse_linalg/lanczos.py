"""The thick-restart Lanczos method (Wu and Simon, 2000), for a few eigenpairs.

It builds the same spaces as ARPACK's implicit restarts. The basis is on the device, and is kept
orthogonal in full. The host finds the eigenpairs of the operator's small projection onto it.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import vkarray as vk
from vkarray._scipy.sparse_linalg.arnoldi import Arnoldi, orthonormalize
from vkarray._tensor.tensor import VkTensor

__all__ = ["ArpackError", "ArpackNoConvergence"]

# A shift near an eigenvalue gives the inverse a huge one, whose rounding errors swamp the others.
# Beyond this ratio the dominant pairs are locked, and the rest are found again without them.
_MAX_RANGE = 256


class ArpackError(RuntimeError):
    """`eigsh` or `svds` failed. The name is SciPy's."""


class ArpackNoConvergence(ArpackError):
    """`maxiter` was reached. `eigenvalues` and `eigenvectors` hold the pairs that converged."""

    def __init__(self, msg: str, eigenvalues: Any, eigenvectors: Any) -> None:
        super().__init__(msg)
        self.eigenvalues, self.eigenvectors = eigenvalues, eigenvectors

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.args, self.eigenvalues, self.eigenvectors)


class RitzPairs(NamedTuple):
    """Converged eigenpairs, the most wanted first."""

    values: NDArray[Any]
    coordinates: NDArray[Any]  # a column for each, in the basis


def _order_by_which(values: NDArray[Any], which: str) -> NDArray[Any]:
    rank = np.argsort(np.argsort(values))
    keys = {
        "LM": -abs(values),
        "SM": abs(values),
        "LA": -values,
        "SA": values,
        "BE": np.minimum(rank + 0.5, rank.max() - rank),  # each end in turn, from the top
    }
    return np.argsort(keys[which], kind="stable")


class Lanczos:
    """`is_inverse` says that the operator is the inverse of a shifted matrix."""

    def __init__(self, arnoldi: Arnoldi, generator: vk.random.Generator, is_inverse: bool) -> None:
        self.arnoldi, self.generator, self.is_inverse = arnoldi, generator, is_inverse
        self.basis = arnoldi.basis  # with one row more than the projection has

    def run(self, v0: VkTensor | None, k: int, which: str, tol: float, maxiter: int) -> RitzPairs:
        """The wanted pairs that converge within `maxiter` cycles."""
        size, eps = len(self.basis) - 1, float(np.finfo(self.basis.dtype).eps)
        projection, rows = np.zeros((size, size)), np.arange(size)
        kept = locked = 0  # the first `locked` rows of the basis are final eigenvectors
        if not self._start(0, v0):
            raise ArpackError("eigsh: the starting vector is zero")
        for cycle in range(1, maxiter + 1):
            coupling = self._extend(projection, kept, eps)
            values, vectors, active = np.diag(projection).copy(), np.eye(size), np.s_[locked:]
            # From the upper triangle, LAPACK keeps the tiny last coordinates accurate.
            values[active], vectors[active, active] = np.linalg.eigh(
                projection[active, active], "U"
            )
            order, residuals = _order_by_which(values, which), coupling * vectors[-1]
            wanted, largest = order[:k], abs(values[active]).max()
            errors = abs(residuals[wanted])
            converged = wanted[errors <= np.maximum(tol * abs(values[wanted]), eps * largest)]

            is_swamped = eps * largest > max(tol, _MAX_RANGE * eps) * abs(values[wanted]).min()
            is_dominant = (abs(values) * _MAX_RANGE**0.5 > largest) & (
                abs(residuals) <= eps * largest
            )
            dominant = rows[is_dominant | (rows < locked)]
            can_lock = len(dominant) > locked and len({*dominant, *wanted}) < size
            if self.is_inverse and is_swamped and can_lock and cycle < maxiter:
                kept = locked = len(dominant)
                self._restart(projection, values[dominant], vectors[:, dominant])
                self._start_at_random(kept)
                continue
            if len(converged) == k or cycle == maxiter:
                break
            # Keeping the neighbours of the wanted pairs widens the gap to the others.
            needed = locked + np.count_nonzero(wanted >= locked)
            kept = int(needed + min((size - needed) // 4 + len(converged), (size - needed) // 2))
            chosen = np.r_[:locked, order[order >= locked]][:kept]
            self._restart(projection, values[chosen], vectors[:, chosen])
            self.basis[kept], projection[:kept, kept] = self.basis[size], residuals[chosen]
        return RitzPairs(values[converged], vectors[:, converged])

    def vectors(self, coordinates: NDArray[Any]) -> VkTensor:
        """A row for each column of `coordinates`."""
        weights = vk.asarray(coordinates.T.astype(self.basis.dtype), device=self.basis.device)
        return weights @ self.basis[:-1]

    def _restart(
        self, projection: NDArray[Any], values: NDArray[Any], vectors: NDArray[Any]
    ) -> None:
        """Make these Ritz pairs the first rows of the basis and of the projection."""
        count = len(values)
        self.basis[:count] = self.vectors(vectors)
        projection[...] = 0
        projection[:count, :count] = np.diag(values)

    def _start_at_random(self, row: int) -> None:
        if not self._start(row):
            raise ArpackError(f"eigsh: found only {row} independent vectors; lower ncv")

    def _start(self, row: int, v: VkTensor | None = None) -> bool:
        """Set a row of the basis from `v`, or at random. Returns whether that has a new part."""
        if v is None:
            real = self.generator.standard_normal(self.basis.shape[1], dtype=np.float32)
            v = vk.asarray(real, self.basis.dtype, device=self.basis.device)
        if self.arnoldi.metric:  # it may be singular, and then defines a length only in the range
            v = self.arnoldi.product(v)
        return bool(orthonormalize(self.basis, row, v, self.arnoldi.metric)[1])

    def _extend(self, projection: NDArray[Any], row: int, eps: float) -> float:
        """Fill the basis and the projection from `row` on. Returns the last vector's coupling."""
        size = len(projection)
        while True:
            for column in self.arnoldi.columns(row):
                length = math.hypot(*map(abs, column))
                if not math.isfinite(length):
                    raise ArpackError("eigsh: a product with the matrix is not finite")
                coupling = float(abs(column[-1])) if abs(column[-1]) > 2 * eps * length else 0.0
                projection[row, row] = column[-2].real
                row += 1
                if row == size:
                    return coupling
                projection[row - 1, row] = coupling
                if not coupling:
                    break
            self._start_at_random(row)  # the space is invariant, so go on in a new direction
