"""The ufuncs of `vkarray.scipy.special` against SciPy: special values, layouts and hard cases.

tests/kernels/elementwise/test_special.py measures their accuracy.
"""

import math
import pickle

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

import vkarray as vk
from tests.support.helpers import dispatches, fusing, run_script
from tests.support.skips import in_device_precision
from tools.measure_special import reference
from vkarray._scipy.special.ufuncs import __all__ as NAMES
from vkarray.scipy import special
from vkarray.testing import assert_matches_numpy, shapes, tensors

INF, NAN = np.inf, np.nan
FLOATS = ["float32", pytest.param("float64", marks=pytest.mark.needs("float64"))]
VALUES = [-INF, -5, -3, -2.5, -2, -1, -0.5, -0.0, 0, 1e-30, 0.25, 0.5, 1, 2, 3, 20, 1000, INF, NAN]


def from_scipy(name, *arrays):
    """SciPy's result from double precision."""
    with np.errstate(all="ignore"):
        wide = [a.astype(np.result_type(a, float)) for a in arrays]
        return getattr(scipy.special, name)(*wide).astype(arrays[0].dtype)


def assert_close(got, wanted):
    info = np.finfo(wanted.dtype)
    assert got.dtype == wanted.dtype
    np.testing.assert_allclose(np.asarray(got), wanted, max(32 * info.eps, 2e-12), 2 * info.tiny)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", NAMES)
def test_special_values_match_scipy(name, dtype):
    function = getattr(special, name)
    arrays = [a.ravel() for a in np.meshgrid(*[np.array(VALUES, dtype)] * function.nin)]
    if name in ("beta", "betaln"):  # SciPy rounds a + b onto a pole, or betaln onto a zero
        arrays = [a[(np.array(arrays) != np.array(1e-30, dtype)).all(axis=0)] for a in arrays]
    wanted = from_scipy(name, *arrays)
    if name in ("i0", "i1"):  # SciPy gives NaN
        wanted[[0, -2]] = [INF if name == "i0" else -INF, INF]
    got = np.asarray(function(*map(vk.asarray, arrays)))
    if name == "betaln":  # its error is absolute near 0
        got, wanted = np.exp(got / 1024), np.exp(wanted / 1024)
    assert_close(got, wanted)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["gamma", "digamma", "erfcx", "log_ndtr"])
def test_complex_special_values_match_scipy(name, dtype):
    largest = 2 if name == "log_ndtr" else 5  # SciPy's loses digits where ndtr is near 1
    parts = [-INF, -2, -0.75, 0, 1, largest, INF, NAN]
    z = in_device_precision(np.array([complex(a, b) for a in parts for b in parts], dtype))
    got, wanted = np.asarray(getattr(special, name)(z)), from_scipy(name, z)
    if name == "gamma":  # the limit, where SciPy gives either that or NaN
        wanted[np.isfinite(z.real) & np.isinf(z.imag)] = 0
    if name == "log_ndtr":  # SciPy gives a NaN imaginary part
        wanted[z == -INF] = -INF
    finite = np.isfinite(wanted)
    assert_close(got[finite], wanted[finite])
    for part in (np.real, np.imag):
        assert_close(part(got[~finite]), part(wanted[~finite]))


@pytest.mark.parametrize(("dtype", "count"), [("float32", 14), ("float64", 23)])
def test_gamma_gives_the_factorials_that_the_dtype_holds(dtype, count):
    n = in_device_precision(np.arange(1, count + 1, dtype=dtype))
    n = n[:14] if n.dtype == "float32" else n
    assert special.gamma(n).tolist() == [math.factorial(k) for k in range(len(n))]


def test_exact_values():
    one = np.float32([1])
    assert special.betaln(one, one).tolist() == [0]
    assert special.beta(one, one * 4).tolist() == [0.25]
    for function in (special.j0, special.i0, special.i0e, special.erfcx):
        assert function(one * 0).tolist() == [1]
    assert not np.signbit(np.asarray(special.ndtri(one / 2)))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("gammainc", np.float32([1e30, 1e30])),
        ("gammainc", np.float32([3e38, 3e38])),
        ("gammaincc", np.float32([1e12, 1.000005e12])),
        ("gammaincc", np.float32([1e-30, 1e-30])),
        ("gammaincc", np.float32([1e-3, 0.7])),
        ("gammainc", np.float32([1e-30, 1e-30])),
        ("betainc", np.float32([3e38, 3e38, 0.5])),
        ("betainc", np.float32([1e-30, 2e-30, 0.9])),
        ("betainc", np.float32([0.25, 1e-30, 0.5])),
        ("betainc", np.float32([1e6, 1e-20, 1 - 2**-22])),
        ("betainc", np.float32([5000, 3e38, 1.66e-35])),
        ("betainc", np.float32([2, 3e38, 2e-38])),
        ("rel_entr", np.float32([4, 1e-42])),
        ("beta", np.float32([0.5, 3e38])),
        ("beta", np.float32([-1e6 + 0.25, 2.5])),
        ("betaln", np.float32([1e38, 2e38])),
        ("betaln", np.float32([-0.5, 1e30])),
        # The factors of the mean are too far apart for an exact product unless they are scaled.
        pytest.param(
            "betainc",
            np.array([876629.000829759, 1.8822497019637854e302, 4.650286327872213e-297]),
            marks=pytest.mark.needs("float64"),
        ),
    ],
)
def test_extreme_parameters(name, args):
    args = list(args[:, None])
    got = getattr(special, name)(*args)
    assert_matches_numpy(got, reference(name, args).astype(got.dtype), ulp=8)


@given(data=st.data(), shape=shapes(max_dims=3))
def test_three_operands_broadcast_in_any_layout(data, shape):
    elements = st.sampled_from([0, 0.25, 0.5, 1, 3])
    a, x = (data.draw(tensors("float32", shape, elements=elements)) for _ in range(2))
    b = np.full(shape[-1:], 2.5, "float32")
    assert_close(special.betainc(a, b, x), from_scipy("betainc", np.asarray(a), b, np.asarray(x)))


def test_keywords_and_methods_with_three_operands():
    x = vk.asarray([0.25, 0.5], "float32")
    assert special.betainc(1, 2, x, out=x, where=x > 0.3) is x
    assert_matches_numpy(x, np.float32([0.25, 0.75]), ulp=4)
    with pytest.raises(ValueError, match="betainc.at"):
        special.betainc.at(x, [0], 1.0)
    with pytest.raises(ValueError, match="betainc.reduce"):
        special.betainc.reduce(x)


@pytest.mark.parametrize("dtype", ["bool", "int16", "int32", "float16", "float32"])
def test_i0_has_scipys_dtypes_and_not_numpys(dtype):
    x = vk.ones(0, dtype=dtype)
    assert special.i0(x).dtype == special.erf(x).dtype


def test_a_reduction_keeps_single_precision():
    assert special.beta.reduce(vk.ones((2, 0), "float32")).dtype == "float32"


@pytest.mark.long
def test_scipys_array_api_mode_takes_complex_tensors():
    source = """
        import scipy.special
        z = np.complex64([1 + 2j, -3 - 1j])
        for function in (scipy.special.erfcx, scipy.special.log_ndtr):
            np.testing.assert_allclose(function(vk.asarray(z)), function(z), 1e-5, strict=True)
    """
    run_script(source, SCIPY_ARRAY_API="1")


def test_both_modules_have_the_same_objects():
    for name in (*NAMES, "logsumexp", "softmax", "log_softmax"):
        function = getattr(special, name)
        assert getattr(vk.special, name) is function
        assert pickle.loads(pickle.dumps(function)) is function


def test_functions_of_different_files_fuse():
    a = np.float32([0.25, 0.5, 0.75])
    x = vk.asarray(a)

    def formula(module, x):
        return module.ndtri(x) + module.j0(x) * module.i0(x) + module.digamma(x) - module.entr(x)

    with fusing(True, at_once=True), dispatches() as count:
        y = formula(special, x)
        vk.flush()
    assert count() == 1
    assert_matches_numpy(y, formula(scipy.special, a), rtol=1e-5)
