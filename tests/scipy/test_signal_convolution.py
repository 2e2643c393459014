"""Convolution, resampling and smoothing, against SciPy's."""

import numpy as np
import pytest
import scipy.signal as reference
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.scipy.signal_support import STORAGES, agree, agrees, signals
from tests.support.helpers import forget_plans, random_array
from vkarray._kernels import convolution
from vkarray._scipy.signal.operands import EXTENSION_MODES
from vkarray.scipy import signal

MODES = ["full", "same", "valid"]


@st.composite
def operands(draw, ranks=(1, 2, 3), dtypes=("float32",)):
    """Two arrays and a mode that suits their shapes."""
    rank, mode = draw(st.sampled_from(ranks)), draw(st.sampled_from(MODES))
    sizes = [draw(st.lists(st.integers(1, 11), min_size=2, max_size=2)) for _ in range(rank)]
    shapes = draw(
        st.permutations([*zip(*map(sorted if mode == "valid" else list, sizes), strict=True)])
    )
    dtype = draw(st.sampled_from(dtypes))
    return random_array(shapes[0], dtype), random_array(shapes[1], dtype, seed=1), mode


@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize("method", ["direct", "fft"])
@given(operands(), STORAGES)
def test_any_rank(name, method, case, storage):
    agrees(name, *case, method, storage=storage)


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "bool", "complex64"])
@pytest.mark.parametrize("method", ["direct", pytest.param("fft", marks=pytest.mark.long)])
def test_dtypes_and_exact_integers(dtype, method):
    a, b = random_array(30, dtype), random_array(9, dtype, seed=1)
    agree(signal.correlate(a, b, method=method), np.correlate(a, b, "full"))


def test_large_integers_are_not_transformed():
    a, b = np.int32([2**30 + 1, 3, 2**30 - 1]), np.int32([2**30 + 1, 1])
    agree(signal.convolve(a, b, method="fft"), np.convolve(a, b))


def test_many_taps_are_split_and_results_come_in_slabs(monkeypatch):
    monkeypatch.setattr(convolution, "_MAX_PRODUCTS", 5000)
    forget_plans()
    agrees("convolve", random_array((4, 9, 13)), random_array((3, 7, 11)), "full", "direct")
    forget_plans()


def test_the_default_method_keeps_a_nan_local():
    a = random_array((20, 20))
    a[5, 5] = np.nan
    assert int(vk.isnan(signal.convolve(a, random_array((3, 3)))).sum()) == 9


def test_choose_conv_method():
    large = vk.empty(1 << 20, "float32")
    assert signal.choose_conv_method(large, large[:9]) == "direct"
    assert signal.choose_conv_method(large, large) == "fft"
    method, times = signal.choose_conv_method(random_array(9), random_array(3), measure=True)
    assert sorted(times) == ["direct", "fft"]
    assert times[method] == min(times.values())


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from(MODES))
def test_correlation_lags(m, n, mode):
    agrees("correlation_lags", m, n, mode)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@given(operands(ranks=[2]), st.sampled_from(["fill", "wrap", "symm"]), st.sampled_from([0, 2.5]))
def test_matrices(name, case, boundary, fillvalue):
    agrees(name, *case, boundary, fillvalue)


@pytest.mark.parametrize("name", ["fftconvolve", "oaconvolve"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("a", "b", "axes"),
    [
        ((300,), (6,), None),
        ((4,), (301,), None),
        ((70, 90), (3, 4), None),
        ((3, 200), (3, 5), 1),
        ((200, 1), (4, 3), [0]),
        ((5, 1), (1, 4), None),
    ],
)
def test_transforms_along_axes(name, mode, a, b, axes):
    agrees(name, random_array(a), random_array(b, seed=1), mode, axes)


@pytest.mark.parametrize("mode", EXTENSION_MODES)
@given(signals(st.integers(2, 12)), st.integers(1, 20), st.integers(1, 5), st.integers(1, 5))
def test_upfirdn(mode, case, taps, up, down):
    x, axis, storage = case
    agrees("upfirdn", random_array(taps), x, up, down, axis, mode, 1.5, storage=storage)


def test_upfirdn_splits_a_long_filter():
    agrees("upfirdn", random_array(9000), random_array(9000), 2, 1000)


@pytest.mark.parametrize("down", [16_000, pytest.param(800_000, marks=pytest.mark.needs("int64"))])
def test_upfirdn_where_positions_exceed_32_bits(down):
    agrees("upfirdn", random_array(32_002), random_array(200_000), 16_001, down)


@given(
    signals(st.integers(2, 40)),
    st.sampled_from([(1, 3), (3, 2), (4, 6), (2, 2)]),
    st.sampled_from(["constant", "line", "mean", "maximum"]),
    st.sampled_from([("kaiser", 5.0), "hann", np.float32([1, 2, 3, 1])]),
)
def test_resample_poly(case, rates, padtype, window):
    x, axis, storage = case
    agrees("resample_poly", x, *rates, axis, window, padtype, storage=storage)


@given(signals(st.integers(20, 40)), st.sampled_from(["iir", "fir"]), st.booleans())
def test_decimate(case, ftype, zero_phase):
    x, axis, storage = case
    agrees("decimate", x, 3, 4, ftype, axis, zero_phase, storage=storage)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@given(data=st.data(), num=st.integers(1, 12))
def test_resample(dtype, data, num):
    x, axis, storage = data.draw(signals(st.integers(2, 12), [dtype]))
    window = data.draw(st.sampled_from([None, random_array(x.shape[axis])]))
    agrees("resample", x, num, None, axis, window, storage=storage)


@given(signals(st.integers(1, 12)), st.none() | st.integers(1, 12))
def test_hilbert(case, size):
    x, axis, storage = case
    agrees("hilbert", x, size, axis, storage=storage)


@given(signals(st.integers(9, 30)), st.sampled_from("lc"), st.sampled_from([0, 4, [5, 1]]))
def test_detrend(case, kind, breakpoints):
    x, axis, storage = case
    agrees("detrend", x, axis, kind, breakpoints, storage=storage)


@pytest.mark.parametrize("mode", ["interp", "mirror", "nearest", "wrap", "constant"])
@given(signals(st.integers(8, 20)), st.integers(3, 8), st.integers(0, 2), st.integers(0, 2))
def test_savgol_filter(mode, case, width, order, deriv):
    x, axis, storage = case
    agrees("savgol_filter", x, width, order, deriv, 0.5, axis, mode, 2.0, storage=storage)


def test_median_filters():
    x = random_array((7, 9))
    agrees("medfilt", x)
    agrees("medfilt2d", x, (1, 5))
    with pytest.warns(UserWarning, match="exceeds"):
        assert signal.medfilt(np.float32([4]), 3).tolist() == [0]


def test_design_helpers_are_scipys_own():
    assert signal.butter is reference.butter
    assert signal.windows is reference.windows
    assert all(hasattr(signal, name) for name in signal._DESIGN_HELPERS.split())
    assert not hasattr(signal, "find_peaks")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("convolve", ([1], [[1]])),
        ("convolve", ([1], [])),
        ("convolve", ([1], [1], "middle")),
        ("correlate", ([1], [1], "full", "fast")),
        ("correlate", ([[1, 2]], [[1], [2]], "valid")),
        ("convolve2d", ([1], [1])),
        ("convolve2d", ([[1]], [[1]], "full", "fill", 1j)),
        ("fftconvolve", (np.ones((2, 3)), np.ones((3, 3)), "full", 1)),
        ("upfirdn", ([1], [1], 0)),
        ("resample_poly", ([1], 1, 2, 0, "hann", "mean", 1)),
        ("resample", ([1], 0)),
        ("decimate", ([1], 2, None, "median")),
        ("hilbert", ([1j],)),
        ("detrend", ([1], -1, "linear", 5)),
        ("medfilt", ([1], 2)),
        ("savgol_filter", ([1, 2], 3, 1)),
    ],
)
def test_errors(name, arguments):
    with pytest.raises(ValueError, match=name):
        getattr(signal, name)(*arguments)
