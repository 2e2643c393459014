"""The modules of `vkarray.scipy`: how they load, what they list, and their signatures."""

import inspect
import re
from importlib import import_module

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import run_script
from tools import public_names, scipy_coverage
from vkarray._scipy.modules import REEXPORTED

SECTIONS = scipy_coverage.sections()
FUNCTIONS = {
    f"{section}.{name}": value
    for section in SECTIONS
    for name, value in public_names.contents(import_module(f"vkarray.{section}")).items()
    if inspect.isfunction(value)
}


@pytest.mark.parametrize("section", ["scipy", *SECTIONS])
def test_an_absent_name_says_where_to_turn(section):
    module = import_module(f"vkarray.{section}")
    with pytest.raises(AttributeError, match=f"'absent'.*{section}.absent.*numpy.asarray") as error:
        module.absent  # noqa: B018
    assert error.value.name == "absent"
    with pytest.raises(AttributeError, match="'__wrapped__'$"):
        module.__wrapped__  # noqa: B018


def test_scipy_does_not_stand_in_for_what_is_absent():
    assert not hasattr(vk.scipy, "optimize") and not hasattr(vk.scipy.fft, "fht")
    with pytest.raises(ImportError):
        from vkarray.scipy.spatial import KDTree  # noqa: F401


@pytest.mark.parametrize("section", SECTIONS)
def test_a_module_lists_its_names_and_only_scipys(section):
    ours, theirs, imported = import_module(f"vkarray.{section}"), import_module(section), {}
    exec(f"from vkarray.{section} import *", imported)
    listed = {name for name in dir(ours) if not name.startswith("_")}
    assert listed == imported.keys() - {"__builtins__"}
    assert REEXPORTED[ours.__name__] <= listed
    assert [name for name in listed if not hasattr(theirs, name)] == []
    assert all(imported[name] is getattr(theirs, name) for name in REEXPORTED[ours.__name__])


def test_modules_load_on_first_use_and_need_no_scipy():
    script = f"""
        import importlib, pydoc, sys
        sys.modules["scipy"] = None

        assert "ndimage" in dir(vk.scipy) and "distance" in dir(vk.scipy.spatial)
        assert "vkarray.scipy.fft" not in sys.modules
        from vkarray.scipy import fft
        import vkarray.scipy.sparse.linalg
        assert fft is vk.scipy.fft and vk.scipy.sparse.linalg is vkarray.scipy.sparse.linalg
        assert vk.scipy.spatial.distance.pdist([[0], [2]]).tolist() == [2]

        for section in {SECTIONS}:
            exec(f"from vkarray.{{section}} import *", {{}})
            assert pydoc.render_doc(importlib.import_module(f"vkarray.{{section}}"))
        assert "set_workers" not in dir(fft)
        with pytest.raises(ModuleNotFoundError, match=r"set_workers needs .*vkarray\\[scipy]"):
            fft.set_workers

        from tools import public_names
        assert public_names.contents(fft)["set_workers"] is public_names.FROM_SCIPY
    """
    run_script(script)


def parameters(function):
    """The names that may be given by position, in order, and every parameter's default."""
    found = inspect.signature(function).parameters.values()
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    positional = [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return positional, {stars.get(each.kind, each.name): each.default for each in found}


def is_sentinel(default):
    """Whether it is SciPy's private mark for an argument that was not given."""
    return type(default) is object or default is np._NoValue


@pytest.mark.parametrize("path", FUNCTIONS)
def test_the_signature_is_scipys(path):
    """A parameter that SciPy takes only by keyword may be positional too."""
    section, _, name = path.rpartition(".")
    theirs = getattr(import_module(section), name)
    (our_order, our_defaults), (order, defaults) = map(parameters, (FUNCTIONS[path], theirs))
    if path == "scipy.linalg.eigvals" and "overwrite_b" not in defaults:  # before SciPy 1.18
        our_order.remove("overwrite_b")
        del our_defaults["overwrite_b"]
    assert our_order[: len(order)] == order
    assert our_defaults.keys() == defaults.keys()
    for key, default in defaults.items():
        assert our_defaults[key] is not inspect.Parameter.empty or default is our_defaults[key], key
        assert is_sentinel(default) or our_defaults[key] == default, key


@pytest.mark.parametrize(
    ("path", "arguments", "error"),
    [
        ("ndimage.gaussian_filter", [None], TypeError),
        ("ndimage.gaussian_filter1d", [np.nan], ValueError),
        ("ndimage.uniform_filter", [None], TypeError),
        ("ndimage.percentile_filter", [None, 3], TypeError),
        ("ndimage.zoom", [np.nan], ValueError),
        ("ndimage.shift", [None], TypeError),
        ("ndimage.rotate", [30, 1], ValueError),
        ("ndimage.distance_transform_edt", ["wide"], ValueError),
        ("signal.welch", [-1.0, "hann", 4], ValueError),
        ("signal.stft", [1.0, "unknown", 4], ValueError),
        ("signal.periodogram", [1.0, "hann", 4, "unknown"], ValueError),
        ("signal.resample_poly", [None, 1], TypeError),
        ("signal.savgol_filter", [3, 2, 1, 0], ZeroDivisionError),
    ],
)
def test_a_wrong_parameter_names_the_function(path, arguments, error):
    with pytest.raises(error, match=f"^{path.partition('.')[2]}: "):
        FUNCTIONS[f"scipy.{path}"](np.ones((4, 4), "float32"), *arguments)


def test_the_coverage_page_promises_only_what_is_there():
    parts = re.split(r"^## (.*)\n", scipy_coverage.PAGE.read_text("utf-8"), flags=re.M)
    assert parts[1::2] == SECTIONS
    listed = {
        (section, name): mark
        for section, text in zip(parts[1::2], parts[2::2], strict=True)
        for mark, block in re.findall(r"\*\*(.*?) \(\d+\):\*\*(.*?)\n(?:\n|$)", text, re.S)
        for name in re.findall(r"`(\w+)`", block)
    }
    assert listed["scipy.fft", "dct"] == scipy_coverage.DEVICE
    assert listed["scipy.fft", "set_workers"] == scipy_coverage.REEXPORTED
    assert {key: scipy_coverage.mark(*key) for key in listed} == listed
