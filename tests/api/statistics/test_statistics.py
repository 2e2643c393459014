"""Cumulative sums, NaN reductions, quantiles, averages and covariances against NumPy."""

import numpy as np
import pytest

import vkarray as vk
from tests.support.calls import call, normal, random_ints, with_nans
from tests.support.helpers import run_script
from vkarray.testing import assert_matches_numpy

VECTOR, MATRIX, CUBE = normal(11), normal(3, 4), normal(3, 4, 5)
WITH_NANS = with_nans(normal(4, 9))
WITH_NANS[1], WITH_NANS[2] = np.nan, normal(9)
COMPLEX = normal(3, 6, dtype="complex128")
METHODS = """linear inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf
    hazen weibull median_unbiased normal_unbiased lower higher nearest midpoint""".split()  # noqa: SIM905
# With 8 values and with 9, each method gets integer, half-integer and other indices.
FRACTIONS = np.arange(33) / 32

CUMULATIVE = [
    *(call(name, MATRIX, axis) for name in ("cumsum", "cumprod") for axis in (None, 0, 2)),
    call("cumsum", random_ints(5) > 2),
    call("cumsum", np.array(2.0), 0),
    call("cumsum", random_ints(5), dtype=float),
    call("nancumsum", WITH_NANS),
    call("nancumprod", WITH_NANS, 1),
]

NAN_FORMS = ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmax", "nanmin"]
NAN_REDUCTIONS = [
    *(
        call(name, x, axis)
        for name in (*NAN_FORMS, "nanargmax", "nanargmin")
        for x, axis in [
            (WITH_NANS, None),
            (WITH_NANS, 0),
            (WITH_NANS, 1),
            (WITH_NANS, 2),
            (random_ints(5), 0),
            (VECTOR[:0], 0),
        ]
    ),
    *(call(name, WITH_NANS, (1, 0), keepdims=True) for name in NAN_FORMS),
    *(call(name, WITH_NANS, 1, where=VECTOR[:9] > 0) for name in NAN_FORMS),
    *(call(name, WITH_NANS, 1, initial=0.5, where=VECTOR[:9] > 0) for name in ("nansum", "nanmax")),
    call("nanmax", [np.nan, -np.inf]),
    call("nanmean", WITH_NANS.astype("float32")),
    call("nanvar", with_nans(COMPLEX), 1),
    call("nanstd", WITH_NANS, 0, ddof=1),
    call("nanvar", WITH_NANS, 0, correction=2, mean=np.ones((1, 9))),
    call("nanargmin", WITH_NANS, 0, keepdims=True),
]

QUANTILES = [
    *(call(name, WITH_NANS, axis) for name in ("median", "nanmedian") for axis in (None, 0, 1, 2)),
    call("median", CUBE, (2, 0), keepdims=True),
    call("median", [3, 1, 2, 10]),
    call("median", 3.0),
    call("median", MATRIX[:0], 0),
    call("median", MATRIX[:0], 1),
    call("nanmedian", np.array([np.nan, 1.7e308])),
    *(
        call("quantile", VECTOR[:n], FRACTIONS, method=method)
        for method in METHODS
        for n in (1, 8, 9)
    ),
    *(call("nanquantile", WITH_NANS, FRACTIONS, 1, method=method) for method in METHODS),
    call("quantile", WITH_NANS, [0.2, 0.7], 1),
    call("quantile", WITH_NANS, 0.2, 1, method="lower"),
    call("percentile", CUBE, [[10, 20], [30, 100]], (0, 2), keepdims=True),
    call("percentile", VECTOR.astype("float32"), 30),
    call("percentile", VECTOR.astype("float32"), [30]),
    call("percentile", random_ints(9), 100),
    call("quantile", random_ints(9), 1),
    call("percentile", VECTOR, np.array([True, False])),
    call("quantile", VECTOR, []),
    call("nanpercentile", WITH_NANS, 35, keepdims=True),
    call("nanpercentile", VECTOR[:0], 35),
    call("quantile", VECTOR[:0], 0.5),
    *(call("quantile", VECTOR, q) for q in (1.1, [-0.1], np.nan, np.array([0.5, 2]))),
    call("quantile", VECTOR, 0.5, method="best"),
    call("quantile", COMPLEX, 0.5),
    call("quantile", VECTOR, 0.5, weights=np.ones(11)),
    *(
        call(name, x, FRACTIONS, axis, method="inverted_cdf", weights=weights)
        for name, x, axis, weights in [
            ("quantile", VECTOR, None, random_ints(11, below=3)),
            ("quantile", CUBE, 1, np.array([0.5, 0, 1, 0])),
            ("quantile", WITH_NANS, 1, random_ints(4, 9) + 1),
            ("nanquantile", WITH_NANS, 1, random_ints(4, 9) + 1),
            ("quantile", VECTOR, None, VECTOR),
            ("quantile", VECTOR, None, 0 * VECTOR),
        ]
    ),
]

AVERAGES = [
    call("ptp", MATRIX),
    call("ptp", MATRIX, 1, keepdims=True),
    call("ptp", MATRIX[:0]),
    call("average", MATRIX),
    call("average", MATRIX, 0, returned=True),
    call("average", MATRIX, weights=MATRIX * MATRIX, returned=True),
    call("average", random_ints(3, 4), 1, [1, 2, 3, 4], True, keepdims=True),
    call("average", CUBE, (2, 0), random_ints(5, 3) + 1),
    call("average", MATRIX, weights=[1, 2, 3]),
    call("average", MATRIX, 1, [1, 2, 3]),
    call("average", MATRIX, 0, [1, -1, 0]),
    *(
        call(name, x)
        for name in ("cov", "corrcoef")
        for x in (VECTOR, MATRIX, COMPLEX, MATRIX[:0], CUBE)
    ),
    *(call(name, MATRIX, MATRIX * MATRIX, rowvar=False) for name in ("cov", "corrcoef")),
    *(call(name, VECTOR, random_ints(11)) for name in ("cov", "corrcoef")),
    call("cov", MATRIX.astype("float32"), bias=True),
    call("cov", MATRIX[:1], rowvar=False, ddof=0),
    call("cov", MATRIX, ddof=2, dtype="float32"),
    call("cov", MATRIX, ddof=0.5),
    call("cov", MATRIX, VECTOR),
    call("cov", MATRIX, fweights=[1, 2, 0, 3]),
    call("cov", MATRIX, aweights=[0.5, 2, 1, 3]),
    call("cov", MATRIX, ddof=2, fweights=[1, 2, 1, 3], aweights=[0.5, 2, 1, 3]),
    call("cov", MATRIX, fweights=[1, 2, 0.5, 3]),
    call("cov", MATRIX, aweights=[1, 2, -1, 3]),
    call("corrcoef", np.array([[1.0, 1, 1], [1, 2, 4]])),
]


@pytest.mark.parametrize("case", CUMULATIVE + NAN_REDUCTIONS + QUANTILES + AVERAGES, ids=str)
def test_matches_numpy(case):
    """The same result as NumPy, or the same error for a call that is invalid."""
    case.check()


def test_a_covariance_with_no_degrees_of_freedom_warns():
    with pytest.warns(RuntimeWarning, match="cov: 1 observations"):
        assert np.isnan(float(vk.cov([1.0])))


@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_nan_forms_warn_of_too_few_elements_under_their_own_names(name, dtype):
    with pytest.warns(RuntimeWarning, match=f"^{name}: shape") as caught:
        assert np.isnan(float(getattr(vk, name)(vk.zeros(0, dtype))))
    assert [each.filename for each in caught] == [__file__]


def test_a_quantile_of_integers_does_not_wrap():
    assert float(vk.quantile(np.array([-128, 127], "int8"), 0.25)) == -64.25


def test_results_do_not_alias_the_input():
    x = vk.asarray([[2.0]])
    for result in (vk.median(x, 0), vk.cumsum(x), vk.quantile(x, 0, 0), vk.average(x, 0)):
        result[...] = 5
    assert_matches_numpy(x, [[2.0]])


def test_on_a_device_without_64_bit_dtypes():
    script = """
        from tests.api.statistics.test_statistics import AVERAGES, QUANTILES
        for each in QUANTILES + AVERAGES:
            each.check()
        assert vk.bincount([1, 1, 3], [0.5, 1, 2]).tolist() == [0, 1.5, 0, 2]
        assert vk.unique([[1, 2], [0, 5], [1, 2]], axis=0).tolist() == [[0, 5], [1, 2]]
    """
    run_script(script, VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0")
