import os

import pytest
from hypothesis import HealthCheck, settings

# Built-in operators never compute on the host.
os.environ.setdefault("VKARRAY_HOST_FALLBACK", "error")

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=15, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=300, print_blob=True, **_COMMON)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="many unseeded examples, and huge tensors")


def pytest_configure(config):
    settings.load_profile("long" if config.getoption("--long") else "quick")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        chosen = [item for item in items if "long" not in item.keywords]
        config.hook.pytest_deselected(items=[item for item in items if "long" in item.keywords])
        items[:] = chosen


@pytest.fixture(params=["texture3d", "texture2d", "buffer"])
def storage(request):
    return request.param


@pytest.fixture(autouse=True)
def _nothing_left_to_raise():
    """A fault or a validation message belongs to the test that caused it."""
    yield
    import vkarray as vk

    vk.synchronize()
