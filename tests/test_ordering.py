"""NumPy's further sorts, searches and set functions against NumPy."""

import numpy as np
import pytest
from calls import call, normal, whole

import vkarray as vk
from vkarray.testing import assert_matches_numpy

V, M, KEYS = normal(9), normal(3, 4), whole(3, 20, below=3)

CALLS = [
    call("sort", M, None, "mergesort"),
    call("sort", M, kind="bogosort"),
    call("sort", M, order="age"),
    call("argsort", KEYS, axis=None, kind="stable"),
    call("partition", V, 9),
    call("partition", V, 1.5),
    call("partition", V, 1, kind="quick"),
    call("argpartition", M, [0, -5]),
    call("lexsort", KEYS),
    call("lexsort", (normal(20), KEYS[0])),
    call("lexsort", whole(2, 6, 3, below=2), axis=0),
    call("lexsort", np.arange(3)),
    call("lexsort", ()),
    call("lexsort", (V, KEYS[0])),
    call("sort_complex", V),
    call("sort_complex", normal(5, dtype="complex128")),
    *(call("argwhere", x) for x in (KEYS, V > 9, np.array(2), np.array(0))),
    call("flatnonzero", KEYS),
    call("flatnonzero", 3),
    call("extract", M > 0, M),
    call("extract", [0, 1, 1], M),
    call("where", M > 0),
    call("where", M > 0, M),
]


@pytest.mark.parametrize("each", CALLS, ids=str)
def test_matches_numpy(each):
    each.check()


@pytest.mark.parametrize(("kth", "axis"), [(1, -1), ([0, -2], 0), (7, None)])
def test_partitions(kth, axis):
    wanted = np.take(np.partition(M, kth, axis), kth, axis)
    assert_matches_numpy(vk.take(vk.partition(M, kth, axis), kth, axis), wanted)
    picked = vk.take_along_axis(M, vk.argpartition(M, vk.asarray(kth), axis), axis)
    assert_matches_numpy(picked, np.sort(M, axis))
