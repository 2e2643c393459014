"""The tilings of GEMM, int4, convolution and attention that only Intel, Apple and AMD GPUs get."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import vkarray as vk
from tests.kernels.matmul.test_matmul import check_shapes
from tests.kernels.matmul.test_matmul_tiers import each_tiling
from tests.kernels.nn import test_attention as attention
from tests.kernels.nn import test_conv2d as conv2d
from tests.kernels.nn import test_int4_linear as int4
from tests.kernels.test_subgroups import require_emulation, require_matrix_shapes, vector_width
from tests.support.helpers import forget_plans, random_array, run_script
from vkarray._compiler import kernels
from vkarray._kernels.attention import tiling as attention_tiling
from vkarray._kernels.conv2d import packing as conv2d_packing
from vkarray._kernels.matmul import registers
from vkarray._kernels.matmul import textures as matmul_textures
from vkarray._kernels.matmul import tiling as matmul_tiling
from vkarray._runtime.capabilities import Capabilities
from vkarray._runtime.cooperative import MatrixShape


def record_launches(monkeypatch):
    """Plan as for a GPU, and return a list that gets each launch that is compiled."""
    launches, compiled = [], kernels.compiled

    def record(op, device, launch):
        launches.append(launch)
        return compiled(op, device, launch)

    monkeypatch.setattr(kernels, "compiled", record)
    monkeypatch.setattr(matmul_tiling, "is_software", lambda plan: False)
    monkeypatch.setattr(attention_tiling, "is_software", lambda plan: False)
    monkeypatch.setattr(conv2d_packing, "is_gpu", lambda device: True)
    forget_plans()
    return launches


def defines(launches, shader, *names):
    """The distinct values of some defines, among the launches of one shader."""
    return {tuple(x.defines[name] for name in names) for x in launches if x.shader == shader}


@pytest.fixture
def launches(monkeypatch):
    """The launches of a GPU with 128 registers per thread."""
    monkeypatch.setattr(Capabilities, "registers", 128)
    yield record_launches(monkeypatch)
    forget_plans()


def check_each_gemm(monkeypatch, dtype):
    for _ in each_tiling(monkeypatch, all_tilings=True):
        check_shapes((140, 72), (72, 136), dtype)


def check_each_int4_gemm(monkeypatch, dtype):
    for _ in each_tiling(monkeypatch, all_tilings=True):
        int4.check(random_array((70, 104), dtype), int4.weight(70, 104, 32))


def check_each_convolution(monkeypatch, dtype):
    remaining = None

    def select(tilings):
        nonlocal remaining
        remaining = list(tilings) if remaining is None else remaining
        return remaining.pop()

    while remaining != []:
        conv2d.force_tiling(monkeypatch, select, k_tiles=512)
        conv2d.check_exactly(conv2d.FULL_CHUNKS[:1], "buffer", dtype)


def test_large_subtiles_give_up_pipelining_to_fit(launches, monkeypatch):
    check_each_gemm(monkeypatch, "float32")
    subtiles = defines(launches, "matmul/simt.comp", "SUBTILE_M", "SUBTILE_N", "PIPELINED")
    # So do the narrow tiles of 4 x 4 subtiles, which prefetch the most.
    assert subtiles == {(8, 8, False), (8, 4, False), (4, 4, False), (4, 4, True)}


def test_the_leanest_tiling_serves_if_none_fits(launches, monkeypatch):
    monkeypatch.setattr(Capabilities, "registers", 32)
    check_shapes((70, 44), (44, 68), "complex64")
    int4.check(random_array((20, 104)), int4.weight(70, 104, 32))
    names = "SUBTILE_M", "SUBTILE_N", "STAGES", "PIPELINED"
    assert defines(launches, "matmul/simt.comp", *names) == {(4, 4, 2, False), (4, 4, 1, False)}
    attention.check(*attention.operands((40, 16), (70, 16)))
    assert defines(launches, "attention/simt.comp", "THREAD_ROWS") == {(2,)}


def test_a_product_of_textures(launches, monkeypatch):
    monkeypatch.setattr(matmul_textures, "is_preferred", lambda *_: True)
    a = conv2d.small_integers((6, 40, 40), "float32")
    x = vk.asarray(a, storage="texture3d")
    assert (x @ x).tolist() == (a @ a).tolist()
    assert defines(launches, "matmul/simt.comp", "TEXTURE_PRODUCT", "PIPELINED") == {(True, False)}


def test_convolution_keeps_at_most_16_sums(launches, monkeypatch):
    check_each_convolution(monkeypatch, "float32")
    assert defines(launches, "conv2d/simt.comp", "SUBTILE_M", "SUBTILE_N") == {(4, 4), (2, 4)}


def test_attention_keeps_two_rows(launches, monkeypatch):
    monkeypatch.setattr(Capabilities, "cores", 4)
    attention.check(*attention.operands((2, 45, 128), (2, 131, 128)), is_causal=True)
    attention.check(*attention.operands((8, 1, 128), (2, 300, 128)))
    assert defines(launches, "attention/simt.comp", "THREAD_ROWS") == {(2,)}
    assert defines(launches, "attention/decode.comp", "TILE_Q", "KEYS_PER_GROUP") == {(2, 2)}


@pytest.mark.parametrize(("subgroup", "dropped"), [(32, 0), (64, 1)])
def test_a_workgroup_of_512_threads_has_half_the_registers(subgroup, dropped):
    fragment = MatrixShape(16, 16, 16, subgroup)
    tilings = [replace(x, fragment=fragment) for x in matmul_tiling.COOPMAT_TILINGS]
    assert registers.select(SimpleNamespace(registers=255), tilings, [], 4) == tilings[dropped:]


def check_intel_fragments():
    monkeypatch = pytest.MonkeyPatch()
    launches = record_launches(monkeypatch)
    size = vk.empty(0).device.limits["subgroupSize"]
    for check in (check_each_gemm, check_each_int4_gemm, check_each_convolution):
        check(monkeypatch, "float16")
    attention.check(*attention.operands((40, 16), (70, 16), dtype="float16"), is_causal=True)
    # Attention needs float16 accumulators, which Arc lacks.
    for family in ("matmul", "conv2d", *(["attention"] if size == 16 else [])):
        shapes = defines(launches, f"{family}/coopmat.comp", "MMA_M", "MMA_N", "MMA_K")
        assert shapes == {(8, size, 16)}
    assert defines(launches, "matmul/coopmat.comp", "INT4") == {(False,), (True,)}


@pytest.mark.long
@pytest.mark.parametrize("size", [8, 16])
def test_the_cooperative_matrices_of_intel(size):
    require_matrix_shapes()
    if not vk.empty(0).device.driver.startswith("llvmpipe"):
        pytest.skip("only lavapipe has a setting for the subgroup size")
    script = f"""
        from tests.support.subgroups import intel
        intel.install()
        from {__name__} import check_intel_fragments
        check_intel_fragments()
        """
    run_script(script, timeout=900, **vector_width(size))


def check_wide_subgroups():
    monkeypatch = pytest.MonkeyPatch()
    launches = record_launches(monkeypatch)
    monkeypatch.setattr(matmul_tiling, "COOPMAT_TILINGS", ())
    check_each_gemm(monkeypatch, "float16")
    assert defines(launches, "matmul/coopmat.comp", "TILE_M", "TILE_N") == {(128, 64)}


@pytest.mark.long
def test_the_tiling_for_subgroups_of_64():
    require_emulation()
    require_matrix_shapes()
    script = f"""
        from tests.support.subgroups import emulation
        emulation.install(64)
        from {__name__} import check_wide_subgroups
        check_wide_subgroups()
        """
    run_script(script)
