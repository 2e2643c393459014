"""ndimage's filters and grey morphology, against SciPy."""

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.filter_checks import (
    MODES,
    PADDINGS,
    SEEDS,
    all_windows,
    assert_matches,
    compare,
    draw_footprint,
    draw_window,
    dtypes,
    exact_dtypes,
    images,
)
from tests.support.helpers import random_array, short_dispatches
from vkarray._kernels.filters.rank import sorting_network
from vkarray.scipy import ndimage

MORPHOLOGY = [
    *("grey_erosion", "grey_dilation", "grey_opening", "grey_closing"),
    *("morphological_gradient", "morphological_laplace", "white_tophat", "black_tophat"),
]


@given(images(exact_dtypes("biufc")), st.sampled_from(["correlate", "convolve"]), st.data())
def test_correlation(image, name, data):
    shape, options = draw_window(data.draw, image[0].ndim)
    kind = data.draw(st.sampled_from(["float64", "int8", "complex64"]))
    kind = "float64" if kind == "complex64" and image[0].dtype.kind not in "fc" else kind
    compare(name, image, random_array(shape, kind, data.draw(SEEDS)), epsilons=32, **options)


@given(
    images(exact_dtypes("biufc")), st.sampled_from(["correlate1d", "convolve1d"]), MODES, st.data()
)
def test_correlation_along_an_axis(image, name, mode, data):
    weights = random_array(data.draw(st.integers(1, 21)), "float64", data.draw(SEEDS))
    weights += data.draw(st.sampled_from([0, 1, -1])) * weights[::-1]
    axis = data.draw(st.integers(-image[0].ndim, image[0].ndim - 1))
    origin = data.draw(st.integers(-(weights.size // 2), (weights.size - 1) // 2))
    compare(name, image, weights, axis, mode=mode, cval=2.5, origin=origin, epsilons=64)


@given(images(exact_dtypes("biufc")), st.data())
def test_gaussian(image, data):
    def each(values):
        return [data.draw(values) for _ in image[0].shape]

    sigma, order = each(st.sampled_from([1.0, 0, 0.6, 2.5])), each(st.integers(0, 3))
    radius = each(st.sampled_from([None, 0, 3]))
    compare("gaussian_filter", image, sigma, order, mode=each(MODES), radius=radius, epsilons=32)


@given(images(exact_dtypes("biufc")), st.data())
def test_uniform(image, data):
    size, options = draw_window(data.draw, image[0].ndim)
    options["mode"] = [data.draw(MODES) for _ in size]
    compare("uniform_filter", image, size, epsilons=16, **options)


@given(images(dtypes("biuf")), st.sampled_from(["minimum_filter", "maximum_filter"]), st.data())
def test_extrema(image, name, data):
    shape, options = draw_window(data.draw, image[0].ndim)
    window = (
        {"size": shape}
        if data.draw(st.booleans())
        else {"footprint": draw_footprint(data.draw, shape)}
    )
    compare(name, image, **window, **options)


@given(images(dtypes("biuf")), st.data())
def test_rank(image, data):
    x, tensor = image
    shape, options = draw_window(data.draw, x.ndim)
    footprint = draw_footprint(data.draw, shape)
    rank = data.draw(st.integers(-footprint.sum(), footprint.sum() - 1))
    got = ndimage.rank_filter(tensor, rank, footprint=vk.asarray(footprint), **options)
    # A last axis avoids SciPy's path for vectors, which ignores the holes in a footprint.
    expected = scipy.ndimage.rank_filter(x[..., None], rank, footprint=footprint, **options)
    assert_matches(got, expected[..., 0])


@pytest.mark.parametrize("percentile", [0, 40, 100])
def test_rank_in_a_box_of_some_axes(percentile):
    x = random_array((4, 5, 3, 6))
    compare("percentile_filter", x, percentile, (2, 3), origin=(1, -1), axes=(3, 0))


@given(images(exact_dtypes("iuf")), st.sampled_from(MORPHOLOGY), st.data())
def test_grey_morphology(image, name, data):
    shape, options = draw_window(data.draw, image[0].ndim)
    element = {
        "size": shape,
        "footprint": draw_footprint(data.draw, shape),
        "structure": 5
        * random_array(shape, seed=data.draw(SEEDS)).round(data.draw(st.integers(0, 1))),
    }
    keys = data.draw(st.sampled_from(["structure", "size", "footprint", "footprint structure"]))
    compare(name, image, **{key: element[key] for key in keys.split()}, **options, epsilons=4)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_derivatives(dtype):
    x, modes = (20 * random_array((9, 5, 6))).astype(dtype), ["wrap", "constant", "mirror"]
    for name in ("sobel", "prewitt"):
        compare(name, x, 1, mode=modes, cval=2, epsilons=8)
    compare("laplace", x, mode=modes[:2], axes=(2, 0), epsilons=8)
    for name in ("gaussian_laplace", "gaussian_gradient_magnitude"):
        compare(name, x, 1.2, "float32", modes[:2], axes=(2, 0), truncate=3, epsilons=32)


def test_generic_derivatives_may_return_or_write():
    def returns(x, axis, output, mode, cval, factor, *, offset):
        return ndimage.sobel(x, axis, None, mode, cval) * factor + offset

    def writes(x, axis, output, mode, cval, factor, *, offset):
        output[...] = returns(x, axis, None, mode, cval, factor, offset=offset)

    x = random_array((9, 6))
    terms = np.array([scipy.ndimage.sobel(x, axis) * 2 + 1 for axis in (0, 1)])
    extras = {"extra_arguments": (2,), "extra_keywords": {"offset": 1}}
    for function in (returns, writes):
        assert_matches(ndimage.generic_laplace(x, function, **extras), terms.sum(0), epsilons=8)
        got = ndimage.generic_gradient_magnitude(x, function, **extras)
        assert_matches(got, np.hypot(*terms), epsilons=8)


@pytest.mark.needs("float64")
def test_flat_integer_regions_truncate_as_in_scipy():
    x = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
    for sigma in (0.7, 1, 2, 3.3):
        compare("gaussian_filter1d", x, sigma)
    compare("correlate1d", x, [0.1, 0.2, 0.3, 0.4])
    compare("correlate", x[:, None], np.full((1, 3, 3), 1 / 9))
    compare("correlate", x[:, None], np.full((1, 35, 35), 1 / 35**2), mode="wrap")


@pytest.mark.parametrize("mode", PADDINGS)
@pytest.mark.parametrize("shape", [(11, 12), (37, 35), (2, 2100)])
def test_windows_larger_than_the_image(mode, shape):
    x = random_array((3, 4), "int8").astype(np.float32)
    taps, weights = all_windows(x, shape, mode), random_array(shape, "int8") // 32
    footprint = weights == 0
    assert_matches(ndimage.correlate(x, weights, mode=mode), taps @ weights.ravel())
    got = ndimage.maximum_filter(x, footprint=footprint, mode=mode)
    assert_matches(got, taps[..., footprint.ravel()].max(-1))
    got = ndimage.percentile_filter(x, -70, shape, mode=mode)
    assert_matches(got, np.sort(taps)[..., weights.size * 30 // 100])
    assert_matches(ndimage.uniform_filter(x, shape, mode=mode), taps.mean(-1), epsilons=32)


def test_a_long_float32_sum_stays_accurate():
    got = ndimage.uniform_filter1d(np.full(5, 0.1, np.float32), 300_000)
    np.testing.assert_allclose(got.to_numpy(), 0.1, rtol=2e-5)


def test_many_lines_in_several_dispatches():
    x = random_array((2, 37, 300))
    with short_dispatches(1 << 15):
        compare("gaussian_filter", x, (0, 2, 2), epsilons=8)
        compare("median_filter", x, 3, axes=(1, 2))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint64"])
@pytest.mark.parametrize("size", [3, 101, 801])
def test_each_selection_sorts_the_whole_range(dtype, size):
    x = random_array(40, dtype)
    if x.dtype.kind == "f":
        x[3:12] = [
            np.nan,
            -np.nan,
            np.inf,
            -np.inf,
            -0.0,
            0,
            np.finfo(dtype).smallest_subnormal,
            1,
            1,
        ]
    taps = np.sort(all_windows(x, (size,), "wrap"))
    for rank in {1, size // 2, size - 2}:
        assert_matches(ndimage.rank_filter(x, rank, size, mode="wrap"), taps[:, rank])


@pytest.mark.parametrize("count", [1, 2, 3, 9, 25, 49, 81])
def test_networks_sort(count):
    values = random_array((count, 2000))
    expected = np.sort(values, axis=0)
    for pair in map(list, sorting_network(count)):
        values[pair] = np.sort(values[pair], axis=0)
    np.testing.assert_array_equal(values, expected)


def test_nan_reaches_only_the_windows_that_hold_it():
    x = np.array([1, 2, np.nan, 4, 5, 6, np.inf, 8, 9], np.float32)
    taps = all_windows(x, (3,), "reflect")
    assert_matches(ndimage.minimum_filter1d(x, 3), taps.min(-1))
    assert_matches(ndimage.maximum_filter1d(x, 3), taps.max(-1))
    assert_matches(ndimage.uniform_filter1d(x, 3), taps.mean(-1), epsilons=1)
    compare("correlate", x, [1, 0, 2])
    compare("correlate1d", x, [1, 0, 2])


def test_a_constant_outside_the_dtype():
    x = random_array((6, 5), "uint8")
    compare("minimum_filter", x, 3, mode="constant", cval=np.inf)
    compare("maximum_filter", x, 3, mode="constant", cval=-1)


@pytest.mark.parametrize("name", ["grey_opening", "grey_closing", "white_tophat", "black_tophat"])
def test_booleans_keep_their_heights_between_the_steps(name):
    compare(name, random_array((7, 7), bool), structure=np.ones((3, 3), bool))


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_wide_integers_are_exact_on_any_device(dtype):
    x = random_array((6, 5), "uint8").astype(dtype) + (1 << 28)
    compare("grey_opening", x, structure=[[1, -2], [3, 0]])
    compare("minimum_filter", x, 3, mode="constant", cval=np.inf)
    compare("correlate1d", x, [1.0, -1, 2])


def test_float16_is_summed_in_float32():
    x = np.full(9, 60000, np.float16)
    assert_matches(ndimage.uniform_filter(x, 7), x)
    assert_matches(ndimage.grey_opening(x, 3), x)


def test_weights_on_the_device_are_not_read(storage):
    x, weights = random_array((9, 6), "complex64"), random_array((2, 3), "complex64")
    tensors = [vk.asarray(each, storage=storage) for each in (x, weights)]
    for name in ("correlate", "convolve"):
        got = vk.capture(getattr(ndimage, name))(*tensors)  # a capture forbids reads on the host
        assert_matches(got, getattr(scipy.ndimage, name)(x, weights), epsilons=8)


def test_capture_replays_the_filters():
    def pipeline(module, x):
        return module.median_filter(module.gaussian_filter(x, 1.0), 3)

    captured = vk.capture(lambda x: pipeline(ndimage, x))
    for seed in range(4):
        x = random_array((9, 6), seed=seed)
        assert_matches(captured(vk.asarray(x)), pipeline(scipy.ndimage, x), epsilons=8)
