"""The special functions: accuracy against mpmath, and special values and dtypes against SciPy."""

import pickle

import numpy as np
import pytest
import scipy.special

import vkarray as vk
from tests.support.helpers import dispatches, edge_values, fusing, random_array, run_script
from tests.support.skips import in_device_precision
from tools import derive_special_coefficients
from tools.measure_special import CASES, measure, reference
from tools.measure_ulp import has_reference
from vkarray._scipy.special.ufuncs import __all__ as NAMES
from vkarray.testing import assert_matches_numpy

INCOMPLETE = ("gammainc", "gammaincc", "betainc")
# tests/scipy/test_special_values.py has the special values of the others.
FIRST_CASES = [
    (name, str(dtype))
    for name, dtype in CASES
    if name in ("erf", "erfc", "ndtr", "expit", "logit", "gammaln", "xlogy", "xlog1py")
]


def bound(name, dtype):
    """The bound in ULP that docs/accuracy.md promises."""
    if dtype.kind == "c":
        return {"gamma": 16, "digamma": 16, "xlogy": 4, "xlog1py": 4}.get(name, 8)
    return 32 if name in INCOMPLETE else 4


def ours_and_scipys(name, *arrays):
    """Our result, and SciPy's from double precision."""
    wide = [a.astype(np.result_type(a, np.float64)) for a in arrays]
    with np.errstate(all="ignore"):
        wanted = getattr(scipy.special, name)(*wide).astype(arrays[0].dtype)
    return getattr(vk.special, name)(*map(vk.asarray, arrays)), wanted


@pytest.mark.parametrize(("name", "dtype"), [(name, str(dtype)) for name, dtype in CASES])
def test_error_is_within_the_bound(name, dtype, request):
    dtype = np.dtype(dtype)
    if not has_reference(dtype):
        pytest.skip("long double is no wider than float64 here")
    count, seed = 15, 0
    if request.config.getoption("--long"):
        count, seed = 500, np.random.SeedSequence().entropy
    assert measure(name, dtype, count, seed).ulp <= bound(name, dtype)


@pytest.mark.parametrize(("name", "dtype"), FIRST_CASES)
def test_special_values_match_scipy(name, dtype):
    values = edge_values(dtype)
    if values.dtype.kind == "c" and not name.startswith("xlog"):
        parts = [0, 1, -1, np.inf, -np.inf, np.nan]
        values = np.array([*values, *(complex(a, b) for a in parts for b in parts)], dtype)
    got, wanted = ours_and_scipys(
        name, *(a.ravel() for a in np.meshgrid(*[values] * getattr(vk.special, name).nin))
    )
    rtol = max(8 * np.finfo(dtype).eps, 1e-13)
    if values.dtype.kind == "f":
        assert_matches_numpy(got, wanted, rtol=rtol)
    else:
        got, finite = np.asarray(got), np.isfinite(wanted)
        np.testing.assert_allclose(got[finite], wanted[finite], rtol, np.finfo(dtype).tiny)
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(got[~finite]), part(wanted[~finite]), rtol)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_results_overflow_and_underflow_with_their_signs(dtype):
    z = vk.asarray([30j, 1 + 30j, -1 + 30j, 30 + 1j, -1e30 + 1j], dtype=dtype)
    inf = np.inf
    wanted = [complex(1, -inf), complex(inf, inf), complex(-inf, inf), 0, 2]
    np.testing.assert_array_equal(np.asarray(vk.special.erfc(z)), wanted)


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("erf", np.complex128(1e-7 - 6.2525j)),  # beside a node of the trapezoid rule
        ("ndtr", np.complex64(1.159902 - 13.589343j)),  # where twice the result overflows
        # Past what a driver's roundEven rounds.
        pytest.param("gammaln", np.float64(-7118265691.975125), marks=pytest.mark.needs("float64")),
    ],
)
def test_hard_inputs(name, x):
    args = [in_device_precision(np.array([x]))]
    got = getattr(vk.special, name)(vk.asarray(args[0]))
    assert_matches_numpy(got, reference(name, args).astype(x.dtype), ulp=4)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["erf", "erfc", "ndtr"])
def test_a_complex_step_gives_the_derivative(name, dtype):
    x = np.linspace(-5, 5, 41)
    got, wanted = ours_and_scipys(name, (x + 1e-20j).astype(dtype))
    assert_matches_numpy(got.imag, wanted.imag, rtol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("operand_dtype", "result"),
    [("?", "f"), ("h", "f"), ("i", "d"), ("e", "f"), ("f", "f"), ("f8", "d"), ("F", "F")],
)
def test_the_result_is_the_narrowest_that_holds_the_operand(operand_dtype, result):
    assert_matches_numpy(vk.special.erf(vk.zeros(3, dtype=operand_dtype)), np.zeros(3, result))


@pytest.mark.needs("float64")
def test_dtypes_of_two_operands():
    rows = ["fff", "fdd", "fbf", "bHf", "fid", "FFF", "fFF", "dFD", "eef"]  # dtype codes
    for x, y, result in rows:
        assert vk.special.xlogy(vk.ones(0, dtype=x), vk.ones(0, dtype=y)).dtype == result
    assert vk.special.xlogy(2, vk.ones(0, dtype="f")).dtype == "f"
    assert_matches_numpy(vk.special.xlogy(0, 0), 0.0)


@pytest.mark.parametrize("name", ["expit", "logit", "gammaln", "erfinv", "j0", "i0"])
def test_real_functions_refuse_complex_numbers(name):
    with pytest.raises(TypeError, match=f"{name}: is not defined for complex(128|64)"):
        getattr(vk.special, name)(vk.asarray([1j]))


def test_keywords_and_methods_of_a_ufunc():
    a, wanted = np.array([0.25, 0.5, 3.0]), scipy.special.erf([0.25, 0.5, 3.0])
    x, out = vk.asarray(a), vk.full(3, 9.0)
    assert vk.special.erf(x, out=out, where=x < 1) is out
    assert_matches_numpy(out, [*wanted[:2], 9], ulp=4)
    assert_matches_numpy(vk.special.erf(a.tolist(), dtype="f"), wanted.astype("f"), ulp=4)
    assert_matches_numpy(vk.special.xlogy.outer(x, x), a[:, None] * np.log(a), ulp=4)
    vk.special.erf.at(x, [0, 0])
    assert_matches_numpy(x, [scipy.special.erf(wanted[0]), *a[1:]], ulp=4)
    with pytest.raises(TypeError, match="erf: is not defined for float(64|32) with the signature"):
        vk.special.erf(x, dtype="int32")
    assert pickle.loads(pickle.dumps(vk.special.erf)) is vk.special.erf


@pytest.mark.parametrize("name", NAMES)
def test_scipys_own_function_stays_on_the_device(name):
    a = np.array([0.25, 0.5])
    function, count = getattr(scipy.special, name), getattr(vk.special, name).nin
    ulp = 64 if name == "gammaincc" else 8  # SciPy's own error at (0.5, 0.5) is 54 ULP
    assert_matches_numpy(function(*[vk.asarray(a)] * count), function(*[a] * count), ulp=ulp)


def test_special_functions_fuse_and_keep_a_texture():
    a = random_array((3, 4, 5))
    x = vk.asarray(a, storage="texture3d")
    with fusing(True, at_once=True), dispatches() as count:
        y = vk.special.ndtr(x) * vk.special.expit(x)
        vk.flush()
    assert (count(), y.storage) == (1, "texture3d")
    assert_matches_numpy(y, scipy.special.ndtr(a) * scipy.special.expit(a), rtol=1e-6)


def test_float32_needs_neither_64_bit_type():
    source = """
        from tools.measure_special import measure
        assert measure("gammaln", np.dtype("f"), 20).ulp <= 4
        assert measure("betainc", np.dtype("f"), 5).ulp <= 32
        assert measure("erf", np.dtype("F"), 20).ulp <= 8
        assert vk.special.erf(vk.arange(3)).dtype == "f"
    """
    run_script(source, VKARRAY_LIMITS="shaderFloat64=0,shaderInt64=0")


@pytest.mark.long
@pytest.mark.parametrize("name", derive_special_coefficients.NAMES)
def test_coefficients_are_those_that_the_script_derives(name):
    script = derive_special_coefficients
    assert script.target(name).read_text("utf-8") == script.generate(name)
