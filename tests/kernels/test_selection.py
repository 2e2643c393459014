"""Medians, quantiles and partitions of rows that are long enough for the radix select."""

import numpy as np
import pytest

import vkarray as vk
from tests.kernels.test_sorting import edge_case_array
from tests.support.calls import call, normal
from vkarray._core.dtypes import ALL
from vkarray._kernels.sort import selection

# Odd, so that later rows start at any alignment. One workgroup takes a short row.
SHORT, LONG = 4501, selection._MAX_TILE + 1


def check_partition(a, kth, axis=-1):
    """NumPy's contract, and that the result has exactly the bits of the input."""
    order = np.asarray(vk.argpartition(a, kth, axis))
    got, expected = np.asarray(vk.partition(a, kth, axis)), np.sort(a, axis)
    assert got.tobytes() == np.take_along_axis(a, order, axis).tobytes()
    assert (np.moveaxis(np.sort(order, axis), axis, -1) == np.arange(a.shape[axis])).all()
    ranks = np.unique(np.asarray(kth) % a.shape[axis])
    parts = np.split(got, np.sort([*ranks, *(ranks + 1)]), axis)
    np.testing.assert_array_equal(np.concatenate([np.sort(x, axis) for x in parts], axis), expected)


def test_these_rows_are_selected():
    assert selection.should_select(SHORT, 15)


QUICK = ("bool", "int64", "float16", "float32", "complex64")
DTYPES = [pytest.param(x, marks=() if x.name in QUICK else pytest.mark.long) for x in ALL]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("length", [SHORT, LONG])
def test_every_dtype(dtype, length):
    a = edge_case_array(dtype, 3 * length).reshape(3, length)
    if dtype.itemsize > 2:
        check_partition(a, [-1, 7, length // 2])
    with np.errstate(all="ignore"):
        if dtype.kind == "c":
            a = np.round(normal(3, length, dtype=dtype.name))
            a[1, 5] = complex(1, np.nan)
            np.testing.assert_array_equal(vk.median(a, 1), np.median(a, 1))
        else:
            q = [0, 0.4, 1]
            expected = np.nanquantile(a, q, 1, method="lower")
            np.testing.assert_array_equal(vk.nanquantile(a, q, 1, method="lower"), expected)


def _rows(length):
    """Distinct values, ties, a constant, one NaN, mostly NaNs, and only NaNs."""
    a = normal(6, length)
    a[1], a[2], a[3, 77], a[4, 9:], a[5] = np.round(a[1]), -2.5, -np.nan, np.nan, np.nan
    return a


ROWS = _rows(SHORT + 1)
CALLS = [
    each
    for a in (ROWS, _rows(LONG + 1))
    for each in [
        *(call(name, a, 1) for name in ("median", "nanmedian")),
        call("median", a[:, 1:].T, 0),
        call("median", a[:3]),
        call("median", a[:, :513], 1),
        call("percentile", a, [[5, 95], [100, 0]], 1),
        call("nanquantile", a, 0.3, 1, method="hazen"),
        call("quantile", a[0], np.arange(9) / 8),  # too many ranks to select
    ]
]


@pytest.mark.parametrize("case", CALLS, ids=str)
def test_matches_numpy(case):
    case.check()


def test_partitions_of_ties_and_constants_with_repeated_ranks():
    check_partition(ROWS.T, [9, 0, 9], axis=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_keep_their_sign(dtype):
    a = np.zeros((3, SHORT), dtype)
    a[1], a[2, ::2] = -0.0, -0.0
    got = np.asarray(vk.nanquantile(a, [0, 0.4, 1], 1, method="lower"))
    assert not got.any() and not np.signbit(got[:, 0]).any() and np.signbit(got[:, 1]).all()
    check_partition(a, [0, 1, SHORT // 2])


@pytest.mark.long
@pytest.mark.parametrize("length", [SHORT, LONG])
def test_the_most_ranks(length):
    a = normal(length, dtype="float32")
    check_partition(a, list(range(0, length, length // 14))[:15])
    call("percentile", a, [1, 5, 25, 50, 75, 95, 99]).check()


def test_nothing_waits_for_the_device():
    """A capture refuses any host read."""

    def work(x):
        return vk.partition(x, [1, 2, 3])[2] + vk.nanmedian(x) + vk.percentile(x, 50)

    captured = vk.capture(work)
    for a in (ROWS[0], ROWS[1], -ROWS[0]):
        assert float(captured(vk.asarray(a))) == pytest.approx(np.sort(a)[2] + 2 * np.median(a))
