"""Spectra and short-time transforms, against SciPy's."""

import numpy as np
import pytest
import scipy.signal as reference
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.scipy.signal_support import agree, agrees, signals
from tests.support.helpers import random_array
from vkarray.scipy import signal

SIGNALS = signals(st.integers(30, 70))
SCALINGS = st.sampled_from(["density", "spectrum"])


@st.composite
def segmentings(draw):
    size = draw(st.integers(5, 16))
    return {
        "fs": 2.5,
        "window": draw(st.sampled_from(["hamming", ("kaiser", 3.0), 1 + np.arange(size)])),
        "nperseg": size,
        "noverlap": draw(st.none() | st.integers(0, size - 1)),
        "nfft": draw(st.sampled_from([None, 16, 21])),
    }


@given(SIGNALS, segmentings(), st.sampled_from(["constant", "linear", False]), SCALINGS)
def test_welch(case, options, detrend, scaling):
    x, axis, storage = case
    agrees("welch", x, axis=axis, detrend=detrend, scaling=scaling, storage=storage, **options)


@pytest.mark.parametrize("size", [40, 48])
def test_the_median_of_an_even_and_an_odd_count(size):
    x, y = random_array(size), random_array(size, seed=1)
    agrees("welch", x, nperseg=16, average="median")
    agrees("csd", x, y, nperseg=16, average="median")


@pytest.mark.parametrize("dtype", ["complex64", "int16", "float64"])
def test_dtypes(dtype):
    agrees("welch", random_array(50, dtype), nperseg=16)


def test_a_function_can_detrend():
    agrees("welch", random_array((2, 50)), nperseg=16, detrend=lambda x: x - x[..., :1])


@given(SIGNALS, st.sampled_from([None, 20, 81]), st.booleans())
def test_periodogram(case, nfft, onesided):
    x, axis, storage = case
    agrees("periodogram", x, nfft=nfft, return_onesided=onesided, axis=axis, storage=storage)


@given(SIGNALS, segmentings())
def test_csd_and_coherence(case, options):
    x, axis, storage = case
    y = x + random_array(x.shape, seed=1)
    for name in ("csd", "coherence"):
        agrees(name, x, y, axis=axis, storage=storage, **options)


def test_csd_pads_and_broadcasts():
    x, y = random_array((3, 50)), random_array(41, seed=1)
    expected = reference.csd(x, np.pad(y, (0, 9)), nperseg=16)
    agree(signal.csd(x, y, nperseg=16), expected)


@given(SIGNALS, segmentings(), st.sampled_from(["psd", "complex", "magnitude"]), SCALINGS)
def test_spectrogram(case, options, mode, scaling):
    x, axis, storage = case
    agrees("spectrogram", x, axis=axis, mode=mode, scaling=scaling, storage=storage, **options)


@pytest.mark.parametrize("mode", ["angle", "phase"])
def test_spectrogram_of_angles(mode):
    x = random_array(50, "complex64")
    agrees("spectrogram", x, nperseg=16, detrend=False, return_onesided=False, mode=mode)


@given(
    SIGNALS, segmentings(), st.sampled_from(["zeros", "even", "odd", "constant", None]), st.data()
)
def test_stft_and_its_inverse(case, options, boundary, data):
    x, axis, storage = case
    options["scaling"] = data.draw(st.sampled_from(["spectrum", "psd"]))
    forward = {"axis": axis, "boundary": boundary, "padded": data.draw(st.booleans()), **options}
    agrees("stft", x, storage=storage, **forward)
    z = np.moveaxis(reference.stft(x, **forward)[2], -1, 0)
    inverse = {"time_axis": 0, "freq_axis": axis % x.ndim + 1, "boundary": boundary is not None}
    agrees("istft", z, storage=storage, **inverse, **options)


@pytest.mark.parametrize(("noverlap", "boundary"), [(0, True), (8, False)])
def test_istft_warns_of_samples_with_no_weight(noverlap, boundary):
    with pytest.warns(UserWarning, match="NOLA"):
        signal.istft(random_array((9, 6), "complex64"), noverlap=noverlap, boundary=boundary)


def test_a_short_signal_shortens_the_window():
    with pytest.warns(UserWarning, match="nperseg=256"):
        assert signal.welch(random_array(16))[1].shape == (9,)


def test_a_nan_spoils_only_its_segments():
    x = random_array(64)
    x[20] = np.nan
    power = signal.spectrogram(x, nperseg=16, noverlap=0)[2]
    assert vk.isnan(power).any(0).tolist() == [False, True, False, False]


@pytest.mark.parametrize("name", ["welch", "periodogram", "stft"])
def test_an_empty_signal(name):
    assert {each.shape for each in getattr(signal, name)(np.zeros((3, 0), "f"))} == {(3, 0)}


@pytest.mark.parametrize("name", ["welch", "stft", "spectrogram"])
@pytest.mark.parametrize(
    "options",
    [{"noverlap": 8}, {"nfft": 7}, {"scaling": "power"}, {"window": np.ones(7)}, {"nperseg": 0}],
)
def test_errors(name, options):
    with pytest.raises(ValueError, match=name):
        getattr(signal, name)(random_array(20), **{"nperseg": 8} | options)
