"""`vkarray.scipy.ndimage`'s spline filters and interpolation, against SciPy."""

import inspect
from unittest import mock

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

import vkarray as vk
from tests.support.helpers import STORAGES, counting, forget_plans, random_array, run_script
from tests.support.skips import device_dtype
from vkarray._compiler import kernels
from vkarray._kernels.interpolation import resample
from vkarray._scipy.ndimage import interpolation, splines
from vkarray.scipy import ndimage

MODES = ["constant", "grid-constant", "nearest", "mirror", "reflect", "wrap", "grid-wrap"]
modes, seeds, storages = st.sampled_from(MODES), st.integers(0, 999), st.sampled_from(STORAGES)


def shapes(rank, max_side=12):
    return st.tuples(*[st.integers(1, max_side)] * rank)


def cases(*quick, of):
    """The `quick` cases, and the others `of` as long ones, since each compiles its own shaders."""
    return [*quick, *(pytest.param(*x, marks=pytest.mark.long) for x in of if x not in quick)]


def assert_close(result, expected, scale=4):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind in "fc":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=scale)
        # SciPy's own float64 coordinates are no better than this.
        atol = scale * max(8 * np.finfo(expected.dtype).eps, 1e-13)
        np.testing.assert_allclose(result.to_numpy(), expected, rtol=0, atol=atol)
    else:
        np.testing.assert_array_equal(result.to_numpy(), expected)


def compare(name, x, *args, storage="buffer", **options):
    result = getattr(ndimage, name)(vk.asarray(x, storage=storage), *args, **options)
    scale = 4
    if options.get("order", 3) > 3 and options.get("prefilter", True):
        # Coefficients reach 7.5 times the samples for each axis, and cancel in the result. Merely
        # storing them costs half an epsilon of the largest, so this allows one.
        coefficients = scipy.ndimage.spline_filter(x, options["order"], x.dtype, options["mode"])
        scale += np.abs(coefficients).max() / 8
    assert_close(result, getattr(scipy.ndimage, name)(x, *args, **options), scale)


def image(shape, dtype, seed, order, mode):
    """SciPy's "reflect" prefilter is inexact on short axes, so those get no such axis."""
    if order > 1 and mode == "reflect":
        shape = tuple(side + 20 for side in shape)
    return random_array(shape, dtype, seed)


@pytest.mark.parametrize("name", [*interpolation.__all__, *splines.__all__])
def test_signatures_are_scipys(name):
    def parameters(module):
        signature = inspect.signature(getattr(module, name))
        return [(x.name, x.kind, x.default) for x in signature.parameters.values()]

    assert parameters(ndimage) == parameters(scipy.ndimage)


@pytest.mark.parametrize(
    ("order", "dtype"),
    cases(
        (3, "float32"),
        (5, "float64"),
        (2, "complex64"),
        of=[(n, x) for n in range(2, 6) for x in ("float32", "float64", "complex128")],
    ),
)
@given(shape=shapes(3, 45), axis=st.integers(-3, 2), mode=modes, seed=seeds, storage=storages)
def test_spline_filter1d_solves_for_the_coefficients(
    order, dtype, shape, axis, mode, seed, storage
):
    x, size = random_array(shape, dtype, seed), shape[axis]
    spline = BSpline.basis_element(np.arange(order + 2) - (order + 1) / 2, extrapolate=False)
    extension = {"reflect": "reflect", "nearest": "reflect", "grid-wrap": "wrap"}
    samples = np.nan_to_num(spline(np.arange(-2, 3)))
    matrix = scipy.ndimage.correlate1d(np.eye(size), samples, 0, mode=extension.get(mode, "mirror"))
    expected = np.moveaxis(np.tensordot(np.linalg.inv(matrix), x, (1, axis)), 0, axis)
    result = ndimage.spline_filter1d(vk.asarray(x, storage=storage), order, axis, dtype, mode)
    assert_close(result, expected.astype(dtype))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(50_001,), (21, 23, 30), (1, 40), (0, 3), ()])
def test_spline_filter(shape, mode):
    compare("spline_filter", random_array(shape), output="float32", mode=mode)


@pytest.mark.needs("float64")
def test_spline_filter_gives_float64_and_truncates_integers():
    x = random_array((9, 10), "int16") // 16
    compare("spline_filter", x)
    compare("spline_filter", x, output="int16")
    compare("spline_filter1d", x, 1)


def test_the_prefilter_keeps_a_nan_local():
    x = random_array(300)
    expected = scipy.ndimage.spline_filter(x, output="float32")
    x[150] = np.nan
    result = ndimage.spline_filter(x, output="float32").to_numpy()
    spoiled = np.flatnonzero(np.isnan(result))
    assert set(range(137, 164)) <= set(spoiled) <= set(range(100, 200))
    assert_close(vk.asarray(np.delete(result, spoiled)), np.delete(expected, spoiled))


@pytest.mark.parametrize(
    ("order", "dtype"),
    cases((3, "float32"), of=[(n, x) for n in range(2, 6) for x in ("float32", "float64")]),
)
def test_the_ringing_of_a_huge_sample_stops_only_below_its_rounding_error(order, dtype):
    x = np.eye(200, dtype=dtype) * 1e30  # it lies at every place in a thread's chunk
    result = ndimage.spline_filter1d(x, order, output=dtype).to_numpy()
    expected = scipy.ndimage.spline_filter1d(x, order)
    assert 0 < abs(expected[result == 0]).max() < 1e30 * np.finfo(dtype).eps / 2
    assert_close(vk.asarray(result), expected.astype(dtype))


@pytest.mark.parametrize(
    ("order", "rank", "dtype"),
    cases(
        (0, 2, "float32"),
        (1, 4, "float32"),
        (2, 1, "complex64"),
        (3, 3, "float32"),
        (4, 1, "float32"),
        (5, 2, "float64"),
        of=[(n, r, x) for n in range(6) for r in (1, 2, 3) for x in ("float32", "complex128")],
    ),
)
@given(data=st.data(), mode=modes, seed=seeds, prefilter=st.booleans(), storage=storages)
def test_map_coordinates(order, rank, dtype, data, mode, seed, prefilter, storage):
    x = image(data.draw(shapes(rank, 7)), dtype, seed, order, mode)
    rng = np.random.default_rng(seed)
    # Quarters reach the edges and the half-way points exactly. Half of the points are inside.
    points = rng.integers(-120, 120, (rank, 2, 3, 50)) / 4
    points[:, 0] = points[:, 0] % np.reshape(x.shape, (-1, 1, 1))
    points[:, :, 0] += rng.random((rank, 2, 50))
    cval = 2 - 1j if x.dtype.kind == "c" else 2
    options = {"order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    compare("map_coordinates", x, points.astype(x.real.dtype), storage=storage, **options)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "float16", "float64"])
def test_coordinates_of_any_real_dtype(dtype):
    points = np.arange(-20, 20, dtype=device_dtype(dtype))[None]
    result = ndimage.map_coordinates(counting(7), points, order=1, mode="reflect")
    assert result.tolist() == np.pad(counting(7), (20, 13), "symmetric").tolist()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("order", [0, 1])
def test_coordinates_that_are_huge_or_not_finite(order, mode):
    x = counting(7)
    huge = np.float32([2**31, -(2**31), 1e15, -1e15, 3e38, -3e38])
    points = np.float32([[np.nan, np.inf, -np.inf, *huge]])
    result = ndimage.map_coordinates(x, points, order=order, mode=mode, cval=-1).tolist()
    if mode.endswith(("constant", "nearest")):
        expected = [7, 1] * 4 if mode == "nearest" else [-1] * 8
        expected.insert(0, np.nan if order and mode != "constant" else -1)
    else:
        near = np.fmod(huge, 84)  # a multiple of every mode's period
        expected = [-1] * 3 + [*scipy.ndimage.map_coordinates(x, [near], order=0, mode=mode)]
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300, 2.0**31])
def test_a_map_that_is_huge_or_not_finite(value):
    assert ndimage.shift(counting(3), value, order=1, cval=9).tolist() == [9] * 3
    assert ndimage.affine_transform(counting(3), [[value]], 5, order=1, cval=9).tolist() == [9] * 3


@pytest.mark.parametrize(
    ("order", "dtype"),
    cases(
        (0, "float32"),
        (1, "uint8"),
        (3, "float32"),
        of=[(n, x) for n in range(6) for x in ("float32", "float64", "complex64")]
        + [(n, x) for n in (0, 1) for x in ("bool", "int16", "int32", "uint32")],
    ),
)
@given(data=st.data(), shape=shapes(2), mode=modes, seed=seeds, storage=storages)
def test_affine_maps(order, dtype, data, shape, mode, seed, storage):
    if np.dtype(dtype).kind in "biu" and order:
        vk.empty(0, "float64")  # only float64 rounds ties as SciPy does
    x = image(shape, dtype, seed, order, mode)
    options = {"order": order, "mode": mode, "cval": 1, "storage": storage}
    # Sums of these come within rounding of whole and half numbers.
    number = st.builds(lambda n, d: n / d, st.integers(-12, 12), st.sampled_from([1, 2, 3, 10]))
    pair = st.tuples(number, number)
    matrix, offset = data.draw(st.tuples(pair, pair)), data.draw(pair)
    compare("affine_transform", x, matrix, offset, (17, 13), **options)
    compare("affine_transform", x, np.c_[matrix, offset], **options)
    compare("affine_transform", x, [scale or 1 for scale in matrix[0]], offset, **options)
    compare("shift", x, offset, **options)
    compare("rotate", x, 15 * data.draw(st.integers(-24, 24)), reshape=seed % 2, **options)
    # SciPy ignores `grid_mode` for complex input.
    grid_mode = mode not in ("constant", "wrap") and x.dtype.kind != "c" and seed % 2
    compare("zoom", x, [abs(each) / 2 for each in offset], grid_mode=grid_mode, **options)


@pytest.mark.parametrize("mode", ["constant", "mirror", "wrap", "grid-wrap"])
def test_ties_in_a_large_image_fall_as_scipys_do(mode):
    x = counting((3, 5003))
    compare("affine_transform", x, [[0.1, -0.3], [0.7, 0.9]], [0.2, -0.6], order=0, mode=mode)
    compare("zoom", x, (7 / 3, 2.9994), order=0, mode=mode)
    compare("rotate", x, 270, order=0, mode=mode)


def test_the_last_sample_and_the_halves_of_a_zoom_fall_as_scipys_do():
    for old, new in [(8, 26), (8, 27), (2, 99), (15, 43), (4096, 6001)]:
        compare("zoom", counting((1, old)), (1, new / old), order=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("mode", ["wrap", "grid-wrap"])
def test_wrapped_coordinates_round_as_scipys_do(mode, dtype):
    x, matrix = counting((100, 1), dtype), [[0.1, 0], [0, 1]]
    for offset in [-0.5 - 2e-16, -1e-17, -99, -100, 100 - 2e-14, 0.5 - 2**-54]:
        compare("affine_transform", x, matrix, [offset, 0], order=0, mode=mode)


def test_float32_fractions_are_precise_far_from_the_origin():
    x = random_array((1, 300_000))
    compare("affine_transform", x, [[1, 0], [0, 0.99999]], [0, 0.123456])


def test_threads_that_take_several_rows(monkeypatch):
    monkeypatch.setattr(resample, "_MIN_THREADS", 1)
    x = counting((301, 37))
    compare("affine_transform", x, [[0.1, -0.3], [0.7, 0.9]], [9.2, -0.6], order=0, mode="mirror")
    compare("map_coordinates", x, 20 * random_array((2, 301, 37)), order=0)
    compare("rotate", random_array((9, 150, 11)), 33, (0, 2))
    compare("shift", random_array(5001), 0.7, order=1)


@pytest.mark.parametrize(
    ("order", "rank", "dtype"),
    cases(
        (1, 2, "float32"),
        of=[(0, 2, "int32"), (1, 2, "float64"), (1, 3, "complex64"), (3, 2, "float32")],
    ),
)
@given(data=st.data(), mode=modes, seed=seeds)
def test_threads_that_take_several_columns(order, rank, dtype, data, mode, seed):
    x = image(data.draw(shapes(rank, 9)), dtype, seed, order, mode)
    shape = (*data.draw(shapes(rank - 1, 70)), data.draw(st.sampled_from([4, 5, 128, 129, 300])))
    scales = np.random.default_rng(seed).choice([-0.3, 0.1, 0.5, 1], rank)
    forget_plans()
    with mock.patch.object(resample, "_MIN_THREADS", 1):
        compare("affine_transform", x, scales, 0.5, shape, order=order, mode=mode, cval=7)


def test_a_right_angle_loses_no_edge():
    x = random_array((5, 2049))
    assert_close(ndimage.rotate(x, 90, cval=np.nan), np.rot90(x))


@pytest.mark.parametrize("axes", [(0, 1), (2, 0), (-1, -2)])
@pytest.mark.parametrize("mode", ["constant", "nearest"])
def test_rotate_leaves_the_other_axes_alone(axes, mode):
    compare("rotate", random_array((6, 7, 3)), 33, axes, mode=mode)


def test_a_matrix_may_change_the_rank_and_be_a_tensor():
    x, matrix = random_array((6, 7)), np.float32([[0.5], [0.75]])
    result = ndimage.affine_transform(x, vk.asarray(matrix), vk.ones(2, "float32"), (9,), order=1)
    assert_close(result, scipy.ndimage.affine_transform(x, matrix, 1, (9,), order=1))


def test_integers_round_and_saturate():
    x = np.float32([-300, -2.5, -0.4, 0.5, 1.5, 126.6, 300])
    compare("shift", x, 0, "int8", 1)
    assert ndimage.shift(np.float32([np.nan, 1, 1]), 0, "int8", 1).tolist()[:2] == [0, 1]


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
def test_order_0_keeps_large_labels(dtype):
    x = np.iinfo(dtype).max - np.arange(3, dtype=dtype)
    result = ndimage.shift(vk.asarray(x, dtype), 1, order=0, cval=1e30)
    assert result.tolist() == [x[0], x[0], x[1]]


def test_float16_is_computed_in_float32():
    x = random_array(9, "float16")
    expected = scipy.ndimage.shift(x.astype("float32"), 0.5, order=1)
    assert_close(ndimage.shift(x, 0.5, order=1), expected.astype("float16"))


def test_grid_mode_holds_for_complex_input():
    x, options = random_array(5), {"order": 1, "mode": "nearest", "grid_mode": True}
    assert_close(ndimage.zoom(1j * x, 3, **options), 1j * scipy.ndimage.zoom(x, 3, **options))


def test_output_may_be_the_input_a_view_or_a_host_array():
    x = random_array((8, 8))
    expected, tensor, host = scipy.ndimage.shift(x.T, 1.5), vk.asarray(x), np.empty_like(x)
    assert ndimage.shift(tensor.T, 1.5, host) is host
    assert ndimage.shift(tensor.T, 1.5, tensor) is tensor
    assert_close(tensor, expected)
    assert_close(vk.asarray(host), expected)
    assert_close(ndimage.shift(x.T, 1.5, "complex64"), expected.astype("complex64"))


def test_empty_arrays():
    empty = np.empty((0, 3), "float32")
    compare("shift", empty, 1)
    compare("zoom", counting((2, 3)), 0.1)
    compare("map_coordinates", counting((2, 3)), np.empty((2, 0), "float32"))
    assert ndimage.affine_transform(empty, [1, 1], 0, (1, 2), cval=7).tolist() == [[7, 7]]
    assert ndimage.rotate(empty[None], 45, (1, 2), cval=7).tolist() == [[[7, 7], [7, 7]]]
    with pytest.raises(ValueError, match="affine_transform: mode 'mirror' cannot extend"):
        ndimage.affine_transform(empty, [1, 1], 0, (1, 2), mode="mirror")


def test_zoom_by_1_copies_and_grid_mode_warns():
    x = vk.asarray([1, np.nan, 3], "float32")
    ndimage.zoom(x, 1)[0] = 5
    np.testing.assert_array_equal(ndimage.zoom(x, 1).to_numpy(), [1, np.nan, 3])
    with pytest.warns(UserWarning, match="grid-constant"):
        ndimage.zoom(x, 2, order=1, grid_mode=True)


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("shift", [1], {"order": 6}),
        ("shift", [1], {"order": 1.0}),
        ("shift", [1], {"mode": "edge"}),
        ("shift", [1], {"cval": 1j}),
        ("shift", [[1, 2, 3]], {}),
        ("shift", [1], {"output": np.empty(3, "float32")}),
        ("zoom", [-1], {}),
        ("rotate", [1, (0, 2)], {}),
        ("rotate", [1, (0, 0.5)], {}),
        ("rotate", [1, (0,)], {}),
        ("spline_filter", [1], {}),
        ("spline_filter1d", [3, 2], {}),
        ("map_coordinates", [np.ones((3, 2), "float32")], {}),
        ("map_coordinates", [np.ones(2, "float32")], {}),
        ("map_coordinates", [np.ones((2, 2), "complex64")], {}),
        ("affine_transform", [np.ones((3, 3))], {}),
        ("affine_transform", [np.ones((2, 4))], {}),
        ("affine_transform", [1], {}),
        ("affine_transform", [np.eye(2), np.ones((2, 2))], {}),
    ],
)
def test_errors_have_scipys_types(name, args, options):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as expected:
        getattr(scipy.ndimage, name)(counting((2, 3)), *args, **options)
    with pytest.raises(expected.type, match=f"^{name}: "):
        getattr(ndimage, name)(counting((2, 3)), *args, **options)


def test_a_rotation_can_be_captured():
    rotate = vk.capture(lambda x: ndimage.rotate(x, 33))
    for seed in range(4):
        x = random_array((6, 7), seed=seed)
        assert_close(rotate(vk.asarray(x)), scipy.ndimage.rotate(x, 33))


def test_too_many_taps_raise():
    with pytest.raises(ValueError, match="takes 262144 samples"):
        ndimage.shift(counting((1,) * 9), 1)


def test_a_device_without_64_bit_types():
    run_script(
        """
        import scipy.ndimage
        from vkarray.scipy import ndimage

        labels = 2**30 + np.arange(3 * 5003, dtype="int32").reshape(3, -1)
        args = labels, [[0.1, -0.3], [0.7, 0.9]], [0.2, -0.6], None, None, 0, "grid-wrap"
        expected = scipy.ndimage.affine_transform(*args)
        assert ndimage.affine_transform(*args).tolist() == expected.tolist()
        x = np.arange(0, 250, 10, dtype="uint8")
        assert ndimage.spline_filter(x).dtype == "float32"
        assert ndimage.shift(x, 0.3).tolist() == scipy.ndimage.shift(x, 0.3).tolist()
        """,
        VKARRAY_LIMITS="32bit",
    )


@pytest.mark.needs("int64")
def test_64_bit_indices(monkeypatch):
    monkeypatch.setattr(kernels, "NARROW_INDICES", 0)
    forget_plans()
    try:
        compare("shift", random_array(40), -50.3, mode="mirror")
        compare("shift", random_array(40), 20.3, mode="grid-constant")
        points = np.float32([[-1e12, -3.5, 2]])
        compare("map_coordinates", counting(9), points, order=1, mode="wrap")
        monkeypatch.setattr(resample, "_MIN_THREADS", 1)
        compare("shift", random_array((5, 40)), -2.3, order=1)
    finally:
        forget_plans()
