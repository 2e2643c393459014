import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings

# Built-in operators never compute on the host.
os.environ.setdefault("VKARRAY_HOST_FALLBACK", "error")
# transformers would take this checkout's kernels/ for an optional package of that name.
sys.modules["kernels"] = None

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=15, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=300, print_blob=True, **_COMMON)


# Tests with one of these marks run only with the option of that name.
_OPTIONAL = {
    "long": "many unseeded examples, and huge tensors",
    "models": "comparisons with PyTorch and similar packages, and real weights from the model hub",
    "sweeps": "the slower sweeps over dtypes, device profiles and subgroup sizes",
}


def pytest_addoption(parser):
    for mark, meaning in _OPTIONAL.items():
        parser.addoption(f"--{mark}", action="store_true", help=meaning)


def pytest_configure(config):
    settings.load_profile("long" if config.option.long else "quick")
    config.option.sweeps |= config.option.long
    if not config.option.long:
        # Most of the time goes to compiling shaders, and lavapipe takes 40% less without LLVM's
        # optimiser.
        os.environ.setdefault("GALLIVM_PERF", "nopt")


def pytest_collection_modifyitems(config, items):
    unwanted = {mark for mark in _OPTIONAL if not config.getoption(f"--{mark}")}
    chosen, rest = [], []
    for item in items:
        (rest if any(map(item.get_closest_marker, unwanted)) else chosen).append(item)
    config.hook.pytest_deselected(items=rest)
    items[:] = chosen


def pytest_runtest_setup(item):
    from tests.support import skips

    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    marked = [mark.args for mark in item.iter_markers("needs")]
    if skips.missing_dtypes() and (asked := skips.missing_dtypes_in([parameters, marked])):
        pytest.skip(f"the device lacks {min(map(str, asked))}")
    if skips.asks_for_missing_textures(parameters):
        pytest.skip("the device has no textures")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    from tests.support import skips

    try:
        return (yield)
    except (Exception, pytest.fail.Exception) as error:
        if asked := skips.requested_missing_dtype(error):
            pytest.skip(f"the device lacks {asked}")
        raise


@pytest.fixture(params=["texture3d", "texture2d", "buffer"])
def storage(request):
    return request.param


@pytest.fixture
def other_device():
    import vkarray as vk

    others = [device for device in vk.devices() if device != vk.empty(0).device]
    if not others:
        pytest.skip("there is only one device")
    return others[0]


@pytest.fixture(scope="session")
def with_vision_ops(tmp_path_factory):
    """The environment of a process that has examples/vision_ops installed, and must load it."""
    from tests.support.helpers import ROOT, run_outside

    folder = tmp_path_factory.mktemp("vision")
    # A copy, since a build leaves files in its tree.
    ignored = shutil.ignore_patterns("build", "*.egg-info")
    tree = shutil.copytree(ROOT / "examples" / "vision_ops", folder / "tree", ignore=ignored)
    options = ("--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir")
    run_outside(folder, "-m", "pip", "install", *options, "--target", "site", tree)
    shutil.rmtree(tree)
    paths = (folder / "site", ROOT, os.environ.get("PYTHONPATH", ""))
    return {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "PYTHONWARNINGS": "error:The vkarray plug-in:RuntimeWarning",
    }


@pytest.fixture(autouse=True)
def _nothing_left_to_raise():
    """A device-side error or a validation message belongs to the test that caused it."""
    yield
    import vkarray as vk

    vk.synchronize()
