"""`vkarray.scipy.fft` against SciPy's. tests/kernels/test_fft.py tests the kernels."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft as reference

import vkarray as vk
from tests.support.helpers import STORAGES, random_array, run_script
from vkarray._runtime.device import narrow_dtype
from vkarray.scipy import fft

FOURIER = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
COSINE = ("dct", "idct", "dst", "idst")
NORMS = st.sampled_from([None, "backward", "ortho", "forward"])


def check(name, x, storage="buffer", **options):
    tensor = vk.asarray(x, storage=storage)
    got, expected = getattr(fft, name)(tensor, **options), getattr(reference, name)(x, **options)
    assert (got.shape, got.dtype) == (expected.shape, narrow_dtype(got.device, expected.dtype))
    tolerance = 16 * np.finfo(got.dtype).eps * abs(expected).max(initial=0.25)
    np.testing.assert_allclose(got.to_numpy(), expected, 0, tolerance)
    assert tensor.storage == vk.asarray(x, storage=storage).storage
    np.testing.assert_array_equal(tensor, x)


@st.composite
def problems(draw, suffix):
    """A shape, and the lengths and axes for a function whose name ends in `suffix`."""
    shape = draw(st.lists(st.integers(2, 7), min_size=2 if suffix == "2" else 1, max_size=3))
    axes = draw(st.permutations(range(-len(shape), 0)))
    if not suffix:
        return shape, {"axis": axes[0], "n": draw(st.none() | st.integers(2, 12))}
    count = 2 if suffix == "2" else draw(st.integers(1, len(shape)))
    s = draw(st.none() | st.tuples(*[st.sampled_from([-1, 2, 5, 8])] * count))
    return shape, {"s": s} | ({"axes": axes[:count]} if draw(st.booleans()) else {})


@pytest.mark.parametrize("suffix", ["", "2", "n"])
@pytest.mark.parametrize("name", FOURIER)
@given(data=st.data(), norm=NORMS, storage=st.sampled_from(STORAGES))
def test_fourier_transforms(name, suffix, data, norm, storage):
    shape, options = data.draw(problems(suffix))
    x = random_array(shape, "float32" if name in ("rfft", "ihfft") else "complex64")
    check(name + suffix, x, storage, norm=norm, workers=-1, **options)


@pytest.mark.parametrize("suffix", ["", pytest.param("n", marks=pytest.mark.long)])
@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize("name", COSINE)
@given(data=st.data(), norm=NORMS, orthogonalize=st.sampled_from([None, False, True]))
def test_cosine_and_sine_transforms(name, kind, suffix, data, norm, orthogonalize):
    shape, options = data.draw(problems(suffix))
    options |= {"type": kind, "norm": norm, "orthogonalize": orthogonalize}
    check(name + suffix, random_array(shape), data.draw(st.sampled_from(STORAGES)), **options)


@pytest.mark.parametrize("name", COSINE)
def test_cosine_and_sine_transforms_along_several_axes(name):
    check(f"{name}n", random_array((3, 4, 5)), s=(6, 3), axes=(2, 0), norm="ortho")


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
def test_one_point_no_rows_and_long_rows(kind):
    check("dst", random_array((3, 1)), type=kind, norm="ortho")
    check("dct", random_array((0, 4)), type=kind)
    check("dct", random_array((3, 0)), type=kind, n=4)
    check("dct", random_array((2, 1001)), type=kind, norm="ortho")


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float64", "complex64"])
@pytest.mark.parametrize("name", ["fft", "irfft", "dct"])
def test_dtypes(name, dtype):
    check(name, random_array((2, 6), dtype))


def test_complex_input_obeys_orthogonalize():
    x = random_array(6, "complex64")
    real, imag = (reference.dct(part, orthogonalize=True) for part in (x.real, x.imag))
    np.testing.assert_allclose(fft.dct(x, orthogonalize=True), real + 1j * imag, 0, 1e-5)


def test_a_view_is_transformed():
    x = random_array((6, 8))
    np.testing.assert_allclose(fft.dst(vk.asarray(x).T[::-2]), reference.dst(x.T[::-2]), 0, 1e-5)


def test_nan_stays_in_its_row():
    x = random_array((3, 8))
    x[1, 2] = np.nan
    np.testing.assert_allclose(fft.dct(x), reference.dct(x), 0, 1e-5)


def test_no_axes_leave_the_values():
    assert fft.fftn([1, 2], axes=()).tolist() == fft.dctn([1, 2], axes=()).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"n": 0}) for name in ("fft", "dct")),
        *((name, {"axis": 2}) for name in ("fft", "dst")),
        *((name, {"norm": "unit"}) for name in ("irfft", "idct")),
        *((name, {"workers": 0}) for name in ("fft2", "dctn")),
        *(("fftn", {"axes": axes}) for axes in [(0, 0), (2,), (0.5,)]),
        *(("dstn", {"s": s}) for s in [(2, 2, 2), (0, 2), (1.5,)]),
        ("fftn", {"s": (2,), "axes": (0, 1)}),
        ("rfftn", {"axes": ()}),
        ("rfft", {"x": [1j]}),
        ("ihfft2", {"x": [[1j]]}),
        ("irfft", {"x": [1]}),
        ("fft", {"x": []}),
        ("fft", {"plan": 1}),
        ("dct", {"type": 5}),
        ("dct", {"type": 1, "n": 1}),
    ],
)
def test_errors_have_scipys_types(name, options):
    options = {"x": np.ones((2, 3), "float32")} | options
    with pytest.raises((IndexError, RuntimeError, TypeError, ValueError)) as expected:
        getattr(reference, name)(**options)
    with pytest.raises(expected.type, match=f"^{name}: "):
        getattr(fft, name)(**options)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("name", ["next_fast_len", "prev_fast_len"])
def test_fast_lengths(name, real):
    ours, theirs = getattr(fft, name), getattr(reference, name)
    targets = [*range(1100), np.int32(99_991), *(7**power + 1 for power in range(4, 11))]
    assert [ours(n, real) for n in targets] == [theirs(n, real) for n in targets]
    for target, error in ((-1, ValueError), (1 << 62, ValueError), (1.5, TypeError)):
        with pytest.raises(error, match=f"^{name}: "):
            ours(target, real)


def test_frequencies_and_shifts():
    np.testing.assert_allclose(fft.fftfreq(5, 0.1, xp=vk), reference.fftfreq(5, 0.1), 1e-6)
    np.testing.assert_allclose(fft.rfftfreq(6, d=2), reference.rfftfreq(6, d=2), 1e-6)
    assert fft.fftshift([0, 1, 2]).tolist() == [2, 0, 1]
    assert fft.ifftshift([2, 0, 1]).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="^fftfreq: .* xp"):
        fft.fftfreq(4, xp=pytest)


def test_the_functions_pickle():
    assert all(pickle.loads(pickle.dumps(each)) is each for each in (fft.hfft2, fft.idstn))


@pytest.mark.long
def test_a_device_without_64_bits():
    script = """
        from tests.scipy.test_fft import check
        for kind in (1, 2, 3, 4):
            check("dctn", np.arange(30, dtype="int16").reshape(5, 6), type=kind)
    """
    run_script(script, VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0")
