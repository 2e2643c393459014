"""The kernel variants that GPUs with few registers, or with few or many cores, choose."""

import numpy as np
import pytest

import vkarray as vk
from tests.kernels.linalg import test_linalg_solvers as solvers
from tests.kernels.test_fft import check_length
from tests.support.helpers import forget_plans, random_array
from tests.support.layer_checks import (
    assert_normalized,
    layer_norm_reference,
    log_softmax_reference,
)
from vkarray._compiler.plan import Plan
from vkarray._core.shapes import floor_pow2
from vkarray._kernels.fft.passes import LARGE
from vkarray._runtime import vendors
from vkarray._runtime.device import context
from vkarray.testing import assert_matches_numpy

# The second is Intel's, on a driver that cannot be asked for small subgroups.
REGISTERS = [128, pytest.param(32, marks=pytest.mark.sweeps)]


@pytest.fixture
def launches(monkeypatch):
    """The defines of each launch that is planned, by the name of its shader."""
    planned, launch = {}, Plan.launch

    def record(plan, shader, *args, **options):
        planned.setdefault(shader, []).append(options.get("defines", {}))
        launch(plan, shader, *args, **options)

    forget_plans()
    monkeypatch.setattr(Plan, "launch", record)
    yield planned
    forget_plans()


@pytest.fixture(params=REGISTERS)
def registers(request, monkeypatch, launches):
    monkeypatch.setattr(vendors, "registers_per_thread", lambda *_: request.param)
    return request.param


def test_normalization(registers, launches):
    threads = min(floor_pow2(context(vk.empty(0).device).pipelines.max_threads), 512)
    longest = threads * registers // 4
    for length in (longest, longest + 4):  # the second is too long for registers
        a, weight = random_array((2, length)), random_array(length, seed=1)
        x = vk.asarray(a, storage="buffer")
        assert_normalized(
            vk.nn.layer_norm(x, weight), layer_norm_reference(a, weight)[0], "float32"
        )
    a = random_array((longest // 8 - 3, 40))
    result = vk.nn.log_softmax(vk.asarray(a, storage="buffer"), axis=0)
    assert_normalized(result, log_softmax_reference(a, 0), "float32")
    for shader in ("nn/layer_norm.comp", "nn/softmax.comp"):
        assert [4 * each["ITEMS"] for each in launches[shader]] == [registers // 4]


@pytest.mark.parametrize("dtype", ["float32", pytest.param("int64", marks=pytest.mark.sweeps)])
def test_radix_sort(registers, launches, dtype):
    a = random_array((2, 9001), "int8").astype(dtype)
    assert_matches_numpy(vk.sort(vk.asarray(a)), np.sort(a))
    np.testing.assert_array_equal(vk.argsort(vk.asarray(a)), np.argsort(a, stable=True))
    assert max(each["ITEMS"] for each in launches["sort/scatter.comp"]) <= 5


@pytest.mark.parametrize(
    ("name", "n"), [("fft", 4096), pytest.param("rfft", 16384, marks=pytest.mark.sweeps)]
)
def test_fft(registers, launches, name, n):
    check_length(name, n, batch=LARGE // n)
    assert max(each["FIRST_RADIX"] for each in launches["fft/pass.comp"]) <= 16


@pytest.mark.parametrize("dtype", ["float32", pytest.param("complex64", marks=pytest.mark.sweeps)])
def test_small_solvers(registers, launches, dtype):
    solvers.check_all((37,), 4, dtype)
    assert all(each["FEW_REGISTERS"] for each in launches["linalg/lu_small.comp"])
    solvers.check_all((37,), 7, dtype)


@pytest.mark.sweeps
def test_blocked_solvers(registers, launches, monkeypatch):
    # A software driver has panels of its own.
    monkeypatch.setattr(vk.empty(0).device, "kind", "integrated")
    solvers.check_all((), 150, "complex64")
    for each in launches["linalg/lu_step.comp"]:
        assert 2 * each["ROWS_PER_THREAD"] * each["WIDTH"] <= max(registers // 4, 16)
    assert {2 * each["WIDTH"] for each in launches["linalg/cholesky_panel.comp"]} == {
        registers // 2
    }


@pytest.mark.parametrize(("cores", "passes"), [(4, 1), (132, 2)])
def test_a_scan_is_split_only_to_fill_the_cores(launches, monkeypatch, cores, passes):
    monkeypatch.setattr(vendors, "core_count", lambda *_: cores)
    a = random_array((16, 20000), "int32")
    result = vk.cumulative_sum(vk.asarray(a, storage="buffer"), axis=1, dtype="int32")
    assert_matches_numpy(result, a.cumsum(1, "int32"))
    assert len(launches["scan/scan.comp"]) == passes
