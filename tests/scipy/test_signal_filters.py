"""Recursive filters, against SciPy's and against a serial filter of higher precision."""

import numpy as np
import pytest
import scipy.signal as reference
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.scipy.signal_support import agree, agrees, signals
from tests.support.helpers import random_array, run_script
from vkarray.scipy import signal

SOS = reference.butter(4, 0.2, output="sos").astype("float32")
B, A = (each.astype("float32") for each in reference.butter(2, 0.3))
# One chunk, one dispatch's worth and just more, and a scan of two levels.
SIZES = st.sampled_from([1, 2, 37, 2048, 2049, 5000])


def resized(x, axis, size):
    shape = list(x.shape)
    shape[axis] = size
    return tuple(shape)


@given(signals(SIZES), st.booleans())
def test_sosfilt(case, has_state):
    x, axis, storage = case
    zi = random_array((2, *resized(x, axis, 2)), seed=1) if has_state else None
    agrees("sosfilt", SOS, x, axis, zi, storage=storage, on_host=[0])


@given(signals(SIZES), st.sampled_from([(3, 3), (1, 3), (3, 2), (1, 1), (6, 1), (40, 3), (2, 40)]))
def test_lfilter(case, sizes):
    x, axis, storage = case
    b, a = random_array(sizes[0]), random_array(sizes[1], seed=2) / (4 * sizes[1])
    a[0] = 2
    agrees("lfilter", b, a, x, axis, storage=storage, on_host=[0, 1])
    zi = random_array(resized(x, axis, max(sizes) - 1), seed=1)
    agrees("lfilter", b, a, x, axis, zi, storage=storage)


@pytest.mark.parametrize("dtype", ["float64", "complex64", "int16", "bool", "float16"])
def test_dtypes(dtype):
    x = random_array((2, 2100), dtype)
    agrees("lfilter", B, A, x, -1, random_array((1, 2)))


def test_complex_coefficients():
    b, a = np.complex64([1, 2j, 0]), np.complex64([1j, -0.6 + 0.7j, 0.01])
    agrees("lfilter", b, a, random_array(3000), -1, np.complex64([1j, 2]))


def test_many_sections_take_several_passes():
    sos = np.tile(SOS, (5, 1))
    agrees("sosfilt", sos, random_array((2, 300)), -1, random_array((10, 2, 2)))


def test_interleaved_and_reversed_signals():
    x = random_array((2100, 70))
    agree(signal.sosfilt(SOS, vk.asarray(x)[::-1], 0), reference.sosfilt(SOS, x[::-1], 0))


def test_a_stream_can_be_filtered_in_pieces():
    x = vk.asarray(random_array(9000))
    head, state = signal.sosfilt(SOS, x[:4001], zi=vk.zeros((2, 2), "float32"))
    tail, _ = signal.sosfilt(SOS, x[4001:], zi=state)
    agree(vk.concat([head, tail]), reference.sosfilt(SOS, x.to_numpy()))


def assert_as_accurate(got, serial, exact):
    assert abs(got.to_numpy() - exact).max() <= 4 * abs(serial - exact).max()


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize(
    "design", [(4, 0.001, "low"), (4, 0.002, "high"), (4, 0.998, "low"), (2, (0.3, 0.301), "band")]
)
def test_poles_near_the_unit_circle_lose_no_more_than_in_series(design, offset):
    sos, x = reference.butter(*design, output="sos").astype("float32"), random_array(70001) + offset
    exact = reference.sosfilt(sos.astype(float), x.astype(float))
    assert_as_accurate(signal.sosfilt(sos, x), reference.sosfilt(sos, x), exact)


@pytest.mark.parametrize("cutoff", [0.1, 0.02])
def test_an_ill_conditioned_transfer_function_loses_no_more_than_in_series(cutoff):
    b, a = (each.astype("float32") for each in reference.butter(4, cutoff))
    x = random_array(70001)
    exact = reference.lfilter(b, a, x.astype(float))
    assert_as_accurate(signal.lfilter(b, a, x), reference.lfilter(b, a, x), exact)


def test_a_strong_tone_in_the_stop_band_loses_no_more_than_in_series():
    sos, t = reference.butter(4, 0.002, output="sos").astype("float32"), np.arange(70001)
    x = np.float32(np.sin(np.pi * t / t.size) ** 4 * np.cos(0.9 * t))
    exact = reference.sosfilt(sos.astype(float), x.astype(float))
    assert_as_accurate(signal.sosfilt(sos, x), reference.sosfilt(sos, x), exact)


@pytest.mark.parametrize("name", ["sosfilt", "sosfiltfilt"])
def test_a_tiny_gain_does_not_flush_a_small_signal_to_zero(name):
    sos, x = reference.butter(8, 0.02, output="sos").astype("float32"), random_array(500)
    assert sos[0, 0] < 1e-12
    got = getattr(signal, name)(sos, x * 2.0**-90) * 2.0**90
    exact = getattr(reference, name)(sos.astype(float), x.astype(float))
    np.testing.assert_allclose(got, exact, rtol=0, atol=1e-3 * abs(exact).max())


def test_an_integrator_of_whole_numbers_is_exact():
    x = np.random.default_rng(0).integers(-3, 4, 5000).astype("float32")
    y = signal.lfilter(np.float32([1]), np.float32([1, -2, 1]), x)
    np.testing.assert_array_equal(y, x.cumsum().cumsum())


def test_an_unstable_filter_stays_finite_for_as_long_as_in_series():
    x = np.zeros(5000, "float32")
    x[-100] = 1
    y = signal.lfilter(np.float32([1]), np.float32([1, -2, 0]), x)
    np.testing.assert_array_equal(y, [0] * 4900 + [2.0**k for k in range(100)])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("position", [0, 1023, 1024, 4999])
def test_a_value_that_is_not_finite_spoils_only_the_rest_of_its_signal(value, position):
    x = random_array((2, 5000))
    x[0, position] = value
    y, expected = signal.sosfilt(SOS, x).to_numpy(), reference.sosfilt(SOS, x)
    np.testing.assert_array_equal(np.isfinite(y), np.isfinite(expected))
    agree(y[np.isfinite(y)], expected[np.isfinite(y)])


@pytest.mark.parametrize("shape", [(0,), (0, 5), (3, 0)])
def test_an_empty_signal_keeps_the_state(shape):
    zi = random_array((*shape[:-1], 2))
    y, zf = signal.lfilter(B, A, np.zeros(shape, "float32"), zi=zi)
    assert y.shape == shape
    np.testing.assert_array_equal(zf, zi)


@given(signals(st.sampled_from([30, 2100])), st.sampled_from(["odd", "even", "constant", None]))
def test_forward_and_backward(case, padtype):
    x, axis, storage = case
    agrees("sosfiltfilt", SOS, x, axis, padtype, storage=storage)
    agrees("filtfilt", B, A, x, axis, padtype, 7, storage=storage)


def test_an_odd_extension_of_integers_does_not_overflow():
    x = random_array(40, "uint8")
    agree(signal.filtfilt(B, A, x), reference.filtfilt(B, A, x.astype("float32")))


@pytest.mark.long
@pytest.mark.parametrize("irlen", [None, 20])
def test_gustafssons_method(irlen):
    x = random_array((60, 3), "float64")
    agrees("filtfilt", *reference.butter(2, 0.3), x, 0, method="gust", irlen=irlen)


def test_a_filter_can_be_captured():
    captured = vk.capture(lambda x: signal.sosfiltfilt(SOS, x))
    for seed in range(4):
        x = random_array(2100, seed=seed)
        agree(captured(vk.asarray(x)), reference.sosfiltfilt(SOS, x))


def test_a_device_without_float64_warns_of_a_filter_that_needs_it():
    script = f"""
        import warnings, vkarray as vk
        warnings.simplefilter("error")
        x = vk.ones(9, "float32")
        print(vk.scipy.signal.lfilter([1.0], {reference.butter(2, 0.3)[1].tolist()}, x).dtype)
        try:
            vk.scipy.signal.lfilter([1.0], {reference.butter(8, 0.05)[1].tolist()}, x)
        except vk.PrecisionWarning:
            print("warned")
        from scipy.signal import butter
        sos, x = butter(32, 0.02, output="sos"), vk.ones(2000, "float32")  # the gain is 5e-49
        print(round(float(vk.scipy.signal.sosfilt(sos, x)[-1]), 1))
        try:
            vk.scipy.signal.sosfilt(sos, x, zi=vk.zeros((16, 2), "float32"))
        except vk.PrecisionWarning:
            print("warned")
    """
    process = run_script(script, VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0")
    assert process.stdout.split() == ["float32", "warned", "1.0", "warned"]


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("lfilter", ([1], [0, 1], [1.0]), ValueError),
        ("lfilter", ([], [1], [1.0]), ValueError),
        ("lfilter", ([1], [1, 1], [1]), NotImplementedError),
        ("lfilter", (B, A, [1.0], -1, [0.0]), ValueError),
        ("lfilter", (B, A, 1.0), ValueError),
        ("sosfilt", (2 * SOS, [1.0]), ValueError),
        ("sosfilt", (SOS, [1.0], -1, [0.0, 0.0]), ValueError),
        ("sosfiltfilt", (SOS, [1.0] * 15), ValueError),
        ("filtfilt", (B, A, [1.0] * 20, -1, "wrap"), ValueError),
        ("filtfilt", ([1.0], [1, -1], [1.0] * 20), np.linalg.LinAlgError),
    ],
)
def test_errors(name, arguments, error):
    with pytest.raises(error, match=name):
        getattr(signal, name)(*arguments)
