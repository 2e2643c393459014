"""`cdist`, `pdist` and `squareform` against SciPy's."""

import contextlib
import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance as reference

import vkarray as vk
from tests.support.helpers import STORAGES, forget_plans, random_array, run_script, short_dispatches
from vkarray._kernels import distance as kernels
from vkarray.scipy.spatial.distance import cdist, pdist, squareform

WEIGHTED = (
    *("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "cosine", "correlation"),
    *("hamming", "jaccard", "canberra", "braycurtis"),
)
METRICS = (*WEIGHTED, "seuclidean", "mahalanobis", "jensenshannon")
BOOLEAN = ("dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule")


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def points(count, features, dtype="float32", seed=0):
    """Positive values, with enough zeros and ties for the metrics that count."""
    x = abs(random_array((count, features), "float64", seed)) * 3
    return np.where(x < 2, np.floor(x), x).astype(dtype)


def options_for(metric, features, weighted=False):
    options = {"w": np.arange(features) % 3 * 0.75 + (features < 3)} if weighted else {}
    return options | {
        "minkowski": {"p": 2.5},
        "seuclidean": {"V": np.arange(1.0, features + 1)},
        "mahalanobis": {"VI": np.eye(features) + np.tri(features) / 4},
    }.get(metric, {})


def check(metric, *arrays, storage="buffer", atol=0, **options):
    """Compares `pdist` for one array, or `cdist` for two."""
    ours, theirs = (pdist, reference.pdist) if len(arrays) == 1 else (cdist, reference.cdist)
    tensors = [vk.asarray(x, storage=storage) for x in arrays]
    with warnings.catch_warnings(action="ignore"):
        expected = theirs(*(x.astype(float) for x in arrays), metric, **options)
    got = ours(*tensors, metric, **options)
    assert got.dtype == vk.zeros(0).dtype
    is_single = got.dtype == "float32" or np.result_type(*arrays) in ("float16", "float32")
    tolerance = 3e-6 if is_single else 1e-13
    # SciPy's own formulas for these cancel near zero.
    atol = (
        atol or {"cosine": 0.1, "correlation": 0.1, "jensenshannon": 1}.get(metric, 0) * tolerance
    )
    np.testing.assert_allclose(got.to_numpy().astype(float), expected, tolerance, atol, strict=True)


@contextlib.contextmanager
def tiled():
    """Small problems take the tiled kernel too, whatever the device's size."""
    forget_plans()
    with mock.patch.object(kernels, "_MIN_TILED_SHARE", 0):
        yield
    forget_plans()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["float32", long("float64"), long("float16"), long("int16")])
def test_each_metric(metric, dtype):
    x, y = points(70, 37, dtype), points(131, 37, dtype, 1)
    check(metric, x[:3], y[:9], **options_for(metric, 37))
    with tiled():
        check(metric, x, y, **options_for(metric, 37, metric in WEIGHTED))


@pytest.mark.parametrize("metric", BOOLEAN)
@pytest.mark.parametrize("dtype", ["bool", long("float32"), long("int16")])
def test_each_boolean_metric(metric, dtype):
    x = points(70, 37, dtype)
    x[0], x[1] = 0, 1
    # For values above 1, the terms of dice cancel.
    atol = 1e-5 * (metric == "dice" and dtype == "float32")
    check(metric, x[:5], x[:9], atol=atol)
    check(metric, x[:5, :0], x[:9, :0])
    with tiled():
        check(metric, x.astype(bool).astype(dtype), **options_for(metric, 37, True))


def test_weighted_dice_of_fractions_is_that_of_scipys_function():
    u, v, w = np.float32([[0.5, 0.25, 0], [1, 0.25, 0.75], [1, 2, 3]])
    assert cdist(u[None], v[None], "dice", w=w).item() == pytest.approx(reference.dice(u, v, w))


@pytest.mark.long
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_metric_condensed(metric, dtype):
    x = points(131, 37, dtype)
    check(metric, x[:9], **options_for(metric, 37, metric in WEIGHTED))
    with tiled():
        check(metric, x, **options_for(metric, 37))


@pytest.mark.parametrize("kernel", [contextlib.nullcontext, tiled])
@given(
    counts=st.lists(st.sampled_from([0, 1, 2, 5, 64, 65, 128, 130, 259]), min_size=1, max_size=2),
    features=st.sampled_from([0, 1, 3, 16, 17, 50]),
    storage=st.sampled_from(STORAGES),
)
def test_any_shape_and_storage(kernel, counts, features, storage):
    with kernel():
        arrays = [points(count, features, seed=seed) for seed, count in enumerate(counts)]
        check("euclidean", *arrays, storage=storage)


@pytest.mark.parametrize("metric", ["euclidean", *map(long, ["chebyshev", "minkowski", "yule"])])
def test_very_many_features(metric):
    x = points(3, 70_001)
    check(metric, x, x[::-1], **options_for(metric, 1))


def test_a_launch_in_several_dispatches():
    with tiled(), short_dispatches(100_000):
        check("euclidean", points(300, 5))


@pytest.mark.parametrize(
    ("metric", "dtypes"),
    [
        ("euclidean", ("uint8", "uint8")),
        ("euclidean", ("float16", "float32")),
        ("euclidean", ("bool", "float64")),
        ("hamming", ("bool", "bool")),
        ("hamming", ("int8", "int64")),
    ],
)
def test_other_dtypes(metric, dtypes):
    check(metric, points(4, 7, dtypes[0]), points(5, 7, dtypes[1], 1))


def test_views_lists_and_host_arrays():
    x = points(6, 8)
    got = cdist(vk.asarray(x).T[::-2], x[:2, :6])
    np.testing.assert_allclose(got, reference.cdist(x.T[::-2], x[:2, :6]), 1e-6)
    assert cdist([[1, 2]], [[4, 6]], "sqeuclidean", w=[2, 3]).tolist() == [[66]]


@pytest.mark.parametrize(
    "metric", ["euclidean", "seuclidean", "mahalanobis", "correlation", long("sqeuclidean")]
)
def test_nothing_cancels_far_from_the_origin(metric):
    x = random_array((40, 5)) + np.float32(1e5)
    check(metric, x[:7], x)


def test_small_angles_and_close_distributions_keep_their_digits():
    x = np.float32([[1, 0], [1, 1e-6], [0.5, 0.5], [0.5 + 2**-20, 0.5 - 2**-20]])
    assert cdist(x, x, "cosine")[0, 1].item() == pytest.approx(5e-13, rel=1e-5, abs=0)
    assert cdist(x, x, "js")[2, 3].item() == pytest.approx(2**-20.5, rel=1e-5, abs=0)


@pytest.mark.parametrize("kernel", [contextlib.nullcontext, tiled])
def test_float32_squares_do_not_overflow_or_underflow(kernel):
    scales = np.float32([1e-30, 1e-22, 1e-15, 1, 1e19, 1e25, 1e36]).repeat(20)
    x = random_array((140, 3)) * scales[:, None]
    with kernel():
        check("euclidean", x, x)
        check("euclidean", x)
        check("cosine", x[::9], x[::7])
        check("euclidean", x[::9], x[::7], w=np.zeros(3))


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, 60, np.inf])
def test_the_orders_of_minkowski(p):
    check("minkowski", points(3, 20) * 100, points(4, 20, seed=1), p=p)


@pytest.mark.parametrize("metric", [name for name in METRICS if name != "jensenshannon"])
def test_nan_infinity_and_zero(metric):
    x = np.float32([[1, 2, 3], [np.nan, 1, 1], [1, 1, np.nan], [np.inf, 1, 1], [0] * 3, [-1, 2, 0]])
    check(metric, x, x, **options_for(metric, 3))
    check(metric, x[:, :0], x[:, :0], **options_for(metric, 0))
    with tiled():
        check(metric, x, x, **options_for(metric, 3, metric in WEIGHTED))


def test_jensenshannon_is_infinite_for_what_is_no_distribution():
    x = np.float32([[1, 2, 3], [0, 0, 0], [-1, 2, 0], [0, 0, 5]])
    check("jensenshannon", x, x)
    check("jensenshannon", x[:, :0], x[:, :0])
    assert np.isnan(cdist(np.float32([[np.nan, 1, 1]]), x[:1], "js").item())


def test_every_alias_in_any_case():
    x = points(5, 2) + random_array((5, 2)) ** 2
    for alias, info in reference._METRIC_ALIAS.items():
        got, expected = cdist(x, x, alias.upper()), cdist(x, x, info.canonical_name)
        np.testing.assert_array_equal(got, expected)
        np.testing.assert_array_equal(cdist(x, x, info.dist_func), expected)


def test_out_may_be_a_host_array_or_the_input():
    x = vk.asarray(points(6, 6), float, storage="buffer")
    expected, host = cdist(x, x).to_numpy(), np.empty(15, x.dtype)
    assert pdist(x, out=host) is host
    np.testing.assert_array_equal(host, reference.squareform(expected))
    assert cdist(x, x, out=x) is x
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (ValueError, {"XB": np.ones(3)}),
        (ValueError, {"XB": np.ones((2, 4))}),
        (ValueError, {"XB": np.ones((2, 3), "complex64")}),
        (ValueError, {"metric": "manhattan"}),
        (TypeError, {"metric": 2}),
        (NotImplementedError, {"metric": lambda u, v: 0}),
        (TypeError, {"p": 3}),
        (TypeError, {"metric": "seuclidean", "w": [1, 1, 1]}),
        (ValueError, {"w": [1, 1]}),
        (ValueError, {"w": [1, -1, 1]}),
        (ValueError, {"metric": "minkowski", "p": 0}),
        (ValueError, {"metric": "seuclidean", "V": [1, 1]}),
        (ValueError, {"metric": "mahalanobis"}),
        (ValueError, {"metric": "mahalanobis", "VI": np.eye(2)}),
        (ValueError, {"out": np.empty((2, 1))}),
        (ValueError, {"out": np.empty((1, 2), int)}),
        (ValueError, {"out": np.empty((1, 4))[:, ::2]}),
        (TypeError, {"out": [[0, 0]]}),
    ],
)
def test_wrong_arguments(error, options):
    with pytest.raises(error, match="^cdist: "):
        cdist(**{"XA": points(1, 3), "XB": points(2, 3)} | options)


def test_a_negative_weight_on_the_device_raises_at_the_next_read():
    x = points(2, 3)
    with tiled(), pytest.raises(ValueError, match="weight 1 of a distance is negative"):
        cdist(x, x, w=vk.asarray([1, -1, 1], "float32")).to_numpy()


@given(
    side=st.integers(0, 40),
    dtype=st.sampled_from(["bool", "float16", "int32", "complex64"]),
    storage=st.sampled_from(STORAGES),
)
def test_squareform(side, dtype, storage):
    vector = random_array(side * (side - 1) // 2, dtype)
    got = squareform(vk.asarray(vector, storage=storage))
    np.testing.assert_array_equal(got.to_numpy(), reference.squareform(vector), strict=True)
    np.testing.assert_array_equal(squareform(got, "ToVector").to_numpy(), vector, strict=True)
    matrix = random_array((side, side), dtype)
    got = squareform(vk.asarray(matrix, storage=storage).T, checks=False)
    np.testing.assert_array_equal(got, reference.squareform(matrix.T, checks=False))


@pytest.mark.parametrize(
    ("x", "force"),
    [
        *((x, "no") for x in ([1, 2], [[[0]]], [[0, 1]], [[0, 1], [2, 0]], [[0, 1], [1, 1]])),
        ([[0, np.nan], [np.nan, 0]], "no"),
        ([1], "tovector"),
        ([[0]], "tomatrix"),
        ([1], "yes"),
    ],
)
def test_squareform_refuses(x, force):
    with pytest.raises(ValueError, match="^squareform: "):
        squareform(x, force)


@pytest.mark.long
@pytest.mark.parametrize("limits", ["shaderFloat64=0,shaderInt64=0", "minimum"])
def test_a_small_device(limits):
    script = """
        from tests.scipy.test_distance import *
        for metric in ("euclidean", "mahalanobis", "hamming", "minkowski"):
            with tiled():
                check(metric, points(70, 19) + 1000, **options_for(metric, 19))
        assert pdist(np.int32([[1 << 30], [(1 << 30) + 1]]), "hamming").tolist() == [1]
    """
    run_script(script, VKARRAY_LIMITS=limits)


@pytest.mark.needs("int64")
@pytest.mark.long
def test_64_bit_indices():
    script = """
        from tests.scipy.test_distance import *
        from vkarray._compiler import kernels as compiler
        compiler._needs_wide_indices = lambda *_: True
        x = points(131, 19)
        check("euclidean", points(3, 20_000))
        check("euclidean", x[:3], x, w=x[0])
        with tiled():
            check("euclidean", x, w=x[0])
            check("cityblock", x, x)
        assert squareform(squareform([1, 2, 3])).tolist() == [1, 2, 3]
    """
    run_script(script)


def test_a_captured_call_takes_new_points():
    captured = vk.capture(lambda x: cdist(x, x, "minkowski", p=3))
    for seed in range(3):
        x = points(4, 5, seed=seed)
        expected = reference.cdist(x, x, "minkowski", p=3)
        np.testing.assert_allclose(captured(vk.asarray(x)), expected, 3e-6)
