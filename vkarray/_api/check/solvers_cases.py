"""Cases for the factors and triangular solves of `vkarray.scipy.linalg`."""

from typing import Any

import numpy as np

from vkarray._api.check.case import LONG_SUM, Array, Case, Cases, Data, Family, widened


def lu_factors(data: Data) -> Cases:
    for shape in ((37, 7, 7), (150, 150)):
        # Orthogonal, so it is well conditioned but needs pivoting.
        a = np.linalg.qr(widened(data.normal(*shape))).Q.astype(data.dtype)
        b = data.normal(*shape[:-1], 3)
        yield Case("lu", _lu, [a], _a_and_unit_multipliers, noise=LONG_SUM)
        yield Case("lu_solve", _lu_solve, [a, b], np.linalg.solve, noise=LONG_SUM)


def _lu(xp: Any, a: Any) -> Any:
    lower, upper = map(widened, xp.scipy.linalg.lu(a, permute_l=True))
    return lower @ upper, abs(lower).max(axis=-2)


def _a_and_unit_multipliers(a: Array) -> Any:
    return a, np.ones(a.shape[:-1])


def _lu_solve(xp: Any, a: Any, b: Any) -> Any:
    return xp.scipy.linalg.lu_solve(xp.scipy.linalg.lu_factor(a), b)


FAMILIES = [Family(lu_factors, ("float32", "float64"))]
