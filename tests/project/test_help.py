"""What `help` shows: a short signature, and an example that runs."""

import doctest
import inspect
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import vkarray as vk
from tools import public_names

MAX_SIGNATURE_LENGTH = 400
MOST_USED_OF_NUMPY = """
    array asarray zeros ones empty full zeros_like arange linspace eye meshgrid diag reshape
    transpose squeeze expand_dims broadcast_to flip concatenate stack vstack hstack split tile
    repeat roll pad where nonzero take argmax argmin searchsorted sort argsort unique isin sum
    prod mean std var max min any all cumsum diff median percentile histogram bincount add
    multiply abs sqrt exp log sin maximum clip round isnan isclose allclose array_equal interp
    convolve matmul dot outer einsum save load linalg.norm linalg.solve linalg.inv linalg.svd
    linalg.eigh linalg.lstsq fft.fft fft.rfft random.default_rng
"""
# These modules have counterparts with other names, or none.
COUNTERPARTS = {"vk.emath": "numpy.lib.scimath", "vk.special": "scipy.special"}
NO_COUNTERPART = ("vk.dask", "vk.einops", "vk.nn", "vk.ops")


def public_objects():
    """Each function, class, method and property that vkarray defines, by its public name."""
    absent = [name for name in ("dask", "einops") if not find_spec(name)]
    for module in public_names.public_modules(absent):
        for name in public_names.exported(module):
            value, path = getattr(module, name), f"vk{module.__name__[7:]}.{name}"
            if name.startswith("_") or not (callable(value) and public_names.is_ours(value)):
                continue
            yield path, value
            if isinstance(value, type) and path != "vk.ndarray":
                yield from ((f"{path}.{key}", x) for key, x in public_names.members(value))


OBJECTS = dict(public_objects())
EXAMPLES = {
    doc: path
    for path, value in reversed(OBJECTS.items())
    if ">>>" in (doc := inspect.getdoc(value) or "")
}


def is_our_own(path):
    """Whether NumPy's manual cannot explain the name. A class's example covers its members."""
    owner, _, name = path.rpartition(".")
    if owner == "vk.VkTensor":
        return not any(hasattr(model, name) for model in (np.ndarray, int, float))
    if owner in OBJECTS or owner.startswith("vk.polynomial"):
        return False
    if owner.startswith("vk.cupy"):  # CuPy's manual explains these
        return False
    if owner in NO_COUNTERPART:
        return True
    if owner.startswith("vk.scipy"):
        return not hasattr(import_module(owner[3:]), name)
    return not hasattr(import_module(COUNTERPARTS.get(owner, f"numpy{owner[2:]}")), name)


def test_signatures_are_short():
    lengths = {
        path: len(str(inspect.signature(value)))
        for path, value in OBJECTS.items()
        if inspect.isfunction(value) or isinstance(value, vk.ufunc)
    }
    assert len(lengths) > 500
    assert {path: n for path, n in lengths.items() if n > MAX_SIGNATURE_LENGTH} == {}


@pytest.mark.parametrize(
    "path", [*filter(is_our_own, OBJECTS), *(f"vk.{name}" for name in MOST_USED_OF_NUMPY.split())]
)
def test_there_is_an_example(path):
    assert ">>>" in inspect.getdoc(OBJECTS[path])


@pytest.mark.parametrize("doc", EXAMPLES, ids=EXAMPLES.values())
def test_the_example_runs(doc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(doc, {"np": np, "vk": vk}, EXAMPLES[doc], None, 0)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
    assert not runner.run(example, out=report.append).failed, "".join(report)
