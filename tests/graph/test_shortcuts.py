"""The generated code that replaces a frequent eager call of one dispatch."""

import numpy as np
import pytest

import vkarray as vk
from tests.support.helpers import forget_plans, random_array
from vkarray._dispatch import signature
from vkarray._graph.eager import Executable


@pytest.fixture(autouse=True)
def general_runs(monkeypatch):
    """Shortcuts are made at once. The list gets an item for each call that does not use one."""
    runs, run = [], Executable.run
    monkeypatch.setattr(signature, "_SHORTCUT_RUNS", 1)
    monkeypatch.setattr(Executable, "run", lambda *args: runs.append(1) or run(*args))
    forget_plans()
    yield runs
    forget_plans()


def check(x, eps=1.0):
    y, a = vk.nn.rms_norm(x, eps=eps), np.asarray(x)
    np.testing.assert_allclose(y, a / np.sqrt(np.mean(a * a, -1, keepdims=True) + eps), 1e-5)


def test_new_values_numbers_and_lazy_operands(general_runs):
    x = vk.asarray(random_array((3, 8)), storage="buffer")
    for _ in range(2):  # the first may load the plug-ins, which empties the caches
        check(x)
    general_runs.clear()
    check(x + 1, eps=5.0)
    x += 2
    check(x)
    assert not general_runs


def test_other_shapes_strides_and_offsets():
    base = vk.asarray(random_array(200), storage="buffer")
    for _ in range(3):
        for x in (base[:8], base[8:16], base[1:9], base[:16:2], base[:12], base[:8].copy()):
            check(x)


def test_a_texture_that_moves_to_a_buffer():
    x = vk.asarray(random_array((3, 8)), storage="texture2d")
    for _ in range(2):
        check(x)
    check(x[::-1])
    check(x)


def test_captures_and_profiles_see_the_call():
    x = vk.asarray(random_array((3, 8)), storage="buffer")
    for _ in range(2):
        check(x)
    with vk.profile() as profile:
        vk.nn.rms_norm(x)
    assert [event.op for event in profile.events] == ["vkarray::rms_norm"]
    captured = vk.capture(vk.nn.rms_norm)
    for each in (x, x + 1):
        np.testing.assert_array_equal(captured(each), vk.nn.rms_norm(each))
