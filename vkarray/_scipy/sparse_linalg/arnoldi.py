"""The Arnoldi process, which builds an orthonormal basis of a Krylov space."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import vkarray as vk
from vkarray._scipy.sparse_linalg.iteration import Recurrence, Step
from vkarray._scipy.sparse_linalg.vectors import real_inner
from vkarray._tensor.tensor import VkTensor

Function: TypeAlias = Callable[[VkTensor], VkTensor]


def orthonormalize(
    basis: VkTensor, count: int, w: VkTensor, metric: Function | None = None
) -> tuple[VkTensor, VkTensor]:
    """Set row `count` of `basis` to the unit vector along the part of `w` that the others lack.

    Returns the coefficients of the earlier rows, and the length of that part. `metric` multiplies
    by the matrix of the inner product. Classical Gram-Schmidt takes only two products with the
    basis, and doing it twice makes it as accurate as the modified kind.
    """
    earlier, passes = basis[:count], []
    for _ in range(2):
        passes.append(vk.vecdot(earlier, metric(w) if metric else w))
        w = w - passes[-1] @ earlier
    length = vk.sqrt(abs(real_inner(w, metric(w)))) if metric else vk.linalg.vector_norm(w)
    basis[count] = w / length
    return passes[0] + passes[1], length


def _step(basis: VkTensor, product: Function, metric: Function | None, row: int) -> Step[None, int]:
    yield None, orthonormalize(basis, row + 1, product(basis[row].copy()), metric)
    return row + 1


class Arnoldi:
    """Extends a `basis`, whose vectors are its rows. `limit` comes from `steps_ahead`."""

    def __init__(
        self, basis: VkTensor, product: Function, limit: int, metric: Function | None = None
    ) -> None:
        self.basis, self.product, self.metric = basis, product, metric
        self._recurrence = Recurrence(
            partial(_step, basis, product, metric), basis, limit, len(basis)
        )

    def columns(self, start: int) -> Iterator[list[Any]]:
        """Fill the rows after `start`, and yield each new column of the Hessenberg matrix.

        A column ends with the length of the new part. If that is negligible, the space is
        invariant, and the later rows are meaningless.
        """
        steps = range(start, len(self.basis) - 1)
        return (column for _, column in self._recurrence.run(start, steps))
