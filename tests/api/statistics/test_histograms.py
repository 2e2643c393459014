"""Histograms, `bincount` and `digitize` against NumPy."""

import numpy as np
import pytest

import vkarray as vk
from tests.support.calls import call, normal, random_ints

VALUES, WEIGHTS, POINTS = normal(200), normal(200, seed=1), normal(200, 3)
COUNTS, GRID = random_ints(200, below=12), np.arange(11) / 10
ESTIMATORS = ["auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"]

CALLS = [
    call("bincount", COUNTS),
    call("bincount", COUNTS, WEIGHTS, 20),
    call("bincount", [0, 3], [1, 2]),
    call("bincount", COUNTS > 3),
    call("bincount", COUNTS[:0], minlength=3),
    *(call("bincount", x) for x in (COUNTS - 1, VALUES, random_ints(2, 2))),
    call("bincount", COUNTS, WEIGHTS[1:]),
    call("bincount", COUNTS, minlength=-1),
    *(call("digitize", GRID, GRID[2:8:2][::s], right) for s in (1, -1) for right in (False, True)),
    call("digitize", 2.5, [1, 2, 2, 3]),
    call("digitize", [np.nan, 0], [1.0, 2.0]),
    call("digitize", VALUES, []),
    call("digitize", VALUES, [1, 3, 2]),
    *(
        call("histogram", x)
        for x in (VALUES, POINTS, COUNTS, GRID, VALUES[:0], [2, 2], VALUES.astype("float32"))
    ),
    call("histogram", VALUES, 7, (-1, 1), True),
    call("histogram", VALUES, np.array(3), np.array([0, 1])),
    call("histogram", VALUES.astype("float32"), 7, (-1, 1.3)),
    call("histogram", COUNTS, [0, 1, 1, 5, 7, 7]),
    call("histogram", [np.nan, 1, np.inf, -np.inf], [-np.inf, 0, np.inf]),
    call("histogram", [np.nan, 1], 2, (0, 1)),
    call("histogram", VALUES, 5, weights=WEIGHTS),
    call("histogram", VALUES, [-1, 0, 2], weights=COUNTS, density=True),
    call("histogram", VALUES, 5, weights=COUNTS),
    call("histogram", VALUES, [1]),
    *(call("histogram", VALUES, bins) for bins in (0, 2.5, [2, 1], [[1, 2]], "best")),
    *(call("histogram", VALUES, 3, span) for span in ((1, 0), (0, np.inf), (1, 2, 3))),
    call("histogram", [np.nan, 1]),
    call("histogram", 1 + np.finfo(VALUES.dtype).eps * np.arange(2, dtype=VALUES.dtype), 10),
    call("histogram", VALUES, weights=WEIGHTS[1:]),
    call("histogram", VALUES, "auto", weights=WEIGHTS),
    *(
        call("histogram_bin_edges", x, name)
        for name in ESTIMATORS
        for x in (VALUES**3, COUNTS, [1.0])
    ),
    call("histogram_bin_edges", VALUES, "fd", (0, 9)),
    call("histogram_bin_edges", VALUES[:0], "auto"),
    call("histogram_bin_edges", VALUES, "stone"),
    *(call("histogram2d", VALUES, WEIGHTS, bins) for bins in (4, [3, 5], GRID, [GRID, 2], 0)),
    call("histogram2d", VALUES, COUNTS, 3, [[-1, 1], [0, 6]], True, WEIGHTS * WEIGHTS),
    call("histogram2d", VALUES, WEIGHTS[1:]),
    call("histogramdd", POINTS, (2, 3, 4), density=True),
    call("histogramdd", (VALUES, WEIGHTS), 3, [None, (0, 1)], weights=COUNTS),
    call("histogramdd", VALUES, 3),
    call("histogramdd", POINTS[:0], 2),
    call("histogramdd", POINTS, (2, 3)),
]


@pytest.mark.parametrize("case", CALLS, ids=str)
def test_matches_numpy(case):
    """The same result as NumPy, or the same error for a call that is invalid."""
    case.check()


def test_the_edges_are_a_copy():
    edges = vk.asarray(GRID)
    vk.histogram(VALUES, edges)[1][0] = 9
    assert float(edges[0]) == 0


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(("bins", "span"), [(2, (-1, 1)), (7, (0, 1)), (30, (-0.3, 0))])
def test_values_on_and_beside_equal_edges(dtype, bins, span):
    edges = np.asarray(vk.histogram_bin_edges(vk.zeros(1, dtype), bins, span))
    beside = [np.nextafter(edges, edges.dtype.type(end)) for end in (-9, 9)]
    a = np.concatenate([edges, *beside, np.array([np.nan, np.inf, -np.inf, -0.0], dtype)])
    assert vk.histogram(a, bins, span)[0].tolist() == np.histogram(a, edges)[0].tolist()


def test_unequal_edges_too_many_for_shared_memory():
    edges, a = np.sort(normal(9001)), normal(5000, seed=1)
    a[:3] = edges[[0, 77, -1]]
    assert vk.histogram(a, edges)[0].tolist() == np.histogram(a, edges)[0].tolist()


@pytest.mark.parametrize("size", [9001, pytest.param(9_000_001, marks=pytest.mark.long)])
def test_weighted_sums_are_accurate_and_the_same_at_each_run(size):
    a, weights = normal(size), np.abs(normal(size, seed=1))
    a[: size // 3] = 0.25
    got, edges = vk.histogram(a, 1000, weights=weights)
    bins = np.digitize(a, np.asarray(edges)[1:-1])
    exact = np.zeros(1000, np.longdouble)
    np.add.at(exact, bins, weights.astype(np.longdouble))
    np.testing.assert_allclose(got, exact.astype(float), 64 * np.finfo(got.dtype).eps)
    assert got.tolist() == vk.histogram(a, 1000, weights=weights)[0].tolist()


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex64"])
@pytest.mark.parametrize("bins", [1, 1000, 4000])
def test_weights_in_few_bins_and_in_many(dtype, bins):
    rng = np.random.default_rng(bins)
    a, weights = rng.random(9001, "float32"), rng.integers(-1, 2, 9001).astype(dtype)
    got, edges = vk.histogram(a, bins, weights=weights)
    assert got.tolist() == np.histogram(a, np.asarray(edges), weights=weights)[0].tolist()
