"""Cases for distances between points."""

from typing import Any

import numpy as np

import vkarray as vk
from vkarray._api.check.case import Array, Case, Cases, Data, Family


def _squared(x: Array, y: Array) -> Any:
    return (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T


def distances(data: Data) -> Cases:
    """Sums of whole numbers are exact, so the matrix product is a sound reference."""
    distance = vk.scipy.spatial.distance
    sizes = {"tiles": (900, 700, 37), "few points": (5, 33, 300), "split features": (2, 3, 20_001)}
    for name, (rows, columns, features) in sizes.items():
        x, y = data.whole(rows, features), data.whole(columns, features)
        yield Case(name, lambda _, x, y: distance.cdist(x, y, "sqeuclidean"), [x, y], _squared)
    yield Case(
        "condensed tiles",
        lambda _, x: distance.squareform(distance.pdist(x)),
        [data.whole(1100, 5)],
        lambda x: np.sqrt(_squared(x, x)),
        ulps=2,
    )


FAMILIES = [Family(distances, ("float32", "float64"))]
