"""Shaders work at any subgroup size, and on drivers that cannot be asked for a fixed size."""

import pytest

import vkarray as vk
from tests.support.helpers import ROOT, run_python, run_script
from vkarray._compiler.source import uses_subgroups
from vkarray._runtime import cooperative
from vkarray._runtime.device import context

TEST_FILES = [
    str(next(ROOT.glob(f"tests/**/test_{name}.py")))
    for name in (
        "reductions", "scans", "sorting", "rows", "normalization", "linalg_solvers",
        "linalg_spectral", "attention", "recurrent", "int4_linear",
    )
]  # fmt: skip
# The files that shaders include but that Python generates.
GENERATED_INCLUDES = (
    "bins",
    "distribution",
    "function",
    "generated/butterflies.glsl",
    "program",
    "reduction",
)
# (subgroup size, the name of a list in support/subgroups/calls.py)
LONG_CASES = (64, "QUICK"), (64, "TILED"), (128, "QUICK"), (128, "TILED")


def vector_width(size):
    """Environment variables that give lavapipe this subgroup size, with its shader cache off."""
    return {"LP_NATIVE_VECTOR_WIDTH": 32 * size, "MESA_SHADER_CACHE_DISABLE": "true"}


def lavapipe_environment(size):
    device = vk.empty(0).device
    if not device.driver.startswith("llvmpipe"):
        pytest.skip("only lavapipe has a setting for the size")
    # Lavapipe's cooperative matrices work only at subgroup size 8.
    return {**vector_width(size), "VKARRAY_LIMITS": "cooperativeMatrix=0"}


def require_emulation():
    device = vk.empty(0).device
    if device._capabilities.limits_loop_iterations or device.limits["subgroupSize"] > 32:
        pytest.skip("emulation needs long loops, and small subgroups to build on")


@pytest.mark.parametrize("size", [4, 16])
@pytest.mark.sweeps
def test_each_operator_family_in_small_subgroups(size):
    run_script(
        f"from tests.support.subgroups import calls; calls.run({size}, calls.QUICK)",
        **lavapipe_environment(size),
    )


@pytest.mark.parametrize(
    ("size", "call_list"),
    [(64, "MINIMAL"), *(pytest.param(*case, marks=pytest.mark.long) for case in LONG_CASES)],
)
def test_each_operator_family_in_large_subgroups(size, call_list, request):
    require_emulation()
    if vk.empty(0).device.kind != "cpu" and not request.config.getoption("--long"):
        pytest.skip("a GPU's driver takes long to compile the emulation")
    run_script(
        f"""
        from tests.support.subgroups import calls, emulation
        emulation.install({size})
        calls.run({size}, calls.{call_list})
        """
    )


@pytest.mark.long
def test_the_calls_reach_every_shader_that_uses_subgroups():
    require_emulation()
    require_matrix_shapes()
    script = """
        from tests.support.subgroups import calls, emulation
        emulation.install(64)
        print(*calls.run(64, calls.QUICK + calls.TILED))
        """
    reached = set(run_script(script).stdout.split())
    paths = [path.relative_to(ROOT / "shaders") for path in (ROOT / "shaders").rglob("*.comp")]
    stubs = dict.fromkeys(GENERATED_INCLUDES, "")
    using_subgroups = {path.as_posix() for path in paths if uses_subgroups(path.as_posix(), stubs)}
    assert using_subgroups - reached == {"int4/skinny_gemm.comp"}  # it needs subgroups of 32


@pytest.mark.long
def test_whole_test_files_in_subgroups_of_four():
    run_python("-m", "pytest", "-q", *TEST_FILES, timeout=3600, **lavapipe_environment(4))


@pytest.mark.long
def test_whole_test_files_in_subgroups_of_sixteen():
    # Lavapipe 26 crashes at this size on any 64-bit element, so use lavapipe 22.
    lavapipe_22 = next(
        (device for device in vk.devices() if device._capabilities.limits_loop_iterations), None
    )
    if lavapipe_22 is None:
        pytest.skip("lavapipe 22 is not installed")
    variables = {**vector_width(16), "VKARRAY_DEVICE": lavapipe_22.index}
    run_python("-m", "pytest", "-q", *TEST_FILES, timeout=3600, **variables)


@pytest.mark.long
@pytest.mark.parametrize("size", [64, 128])
def test_whole_test_files_in_large_subgroups(size):
    require_emulation()
    arguments = "-m", "pytest", "-q", "-p", "tests.support.subgroups.emulation", *TEST_FILES
    run_python(*arguments, timeout=3600, EMULATED_SUBGROUP=size)


def require_matrix_shapes():
    shapes = context(vk.empty(0).device).pipelines.matrix_shapes(cooperative.KHR)
    if not shapes:
        pytest.skip("the device lacks cooperative matrices")
    return shapes


@pytest.mark.long
def test_each_shape_of_cooperative_matrix_alone():
    for n in range(len(require_matrix_shapes())):
        run_script(
            f"""
            from tests.support.subgroups import calls
            from vkarray._runtime.device import context
            shapes = context(vk.empty(0).device).pipelines._matrix_shapes
            shape = shapes["{cooperative.KHR}"][{n}]
            shapes["{cooperative.KHR}"] = (shape,)
            assert "matmul/coopmat.comp" in calls.run(shape.threads, calls.TILED)
            """
        )


@pytest.mark.long
# M, N, K, the subgroup size, and 0 if there are no float16 accumulators, which attention needs.
@pytest.mark.parametrize("shape", ["8 8 16 32", "8 16 16 32", "16 16 16 64", "16 16 16 32 0"])
def test_the_cooperative_matrices_of_intel_and_amd_compile(shape):
    require_matrix_shapes()
    compiled = run_python(
        "-m", "tests.support.subgroups.mock_matrix_shape", *shape.split()
    ).stdout.split()
    families = ["conv2d", "matmul"] if shape.endswith(" 0") else ["attention", "conv2d", "matmul"]
    assert compiled == [f"{family}/coopmat.comp" for family in families]


# Mocks a driver whose subgroup size may vary and cannot be fixed. It reports `size_factor` times
# the real size.
VARYING_SIZE = """
    from vkarray._runtime import capabilities
    query = capabilities.query

    def varying_query(*handles):
        caps = query(*handles)
        caps.limits |= dict(
            requiredSubgroupSizeStages=0, maxComputeWorkgroupSubgroups=0, minSubgroupSize=1
        )
        caps.limits["subgroupSize"] *= {size_factor}
        caps.name, caps.driver = "Apple M1", "MoltenVK"  # any other would be skipped
        return caps

    capabilities.query = varying_query
    x = vk.arange(1000, dtype="int32")
"""


def test_a_driver_that_cannot_pin_the_size():
    run_script(
        VARYING_SIZE.format(size_factor=1)
        + """
    assert_matches_numpy(vk.cumsum(x), np.arange(1000).cumsum())
    with pytest.raises(np.linalg.LinAlgError):
        vk.linalg.inv(vk.zeros((3, 3), "float32")).tolist()
    """
    )


def test_a_misreported_size_is_an_error():
    run_script(
        VARYING_SIZE.format(size_factor=2)
        + """
    size = x.device.limits["subgroupSize"]
    with pytest.raises(vk.VulkanError, match=f"of {size // 2} threads, .* is {size}"):
        int(vk.max(x))
    assert int((x + 1)[-1]) == 1000
    """,
        VKARRAY_LIMITS="computeFullSubgroups=0",
    )


def test_a_limit_on_threads_that_is_no_power_of_two():
    run_script(
        """
        from tests.support import helpers
        from tests.support import spectral_checks
        from vkarray._kernels.spectral import small
        vk.empty(0).device.kind = "integrated"
        small._SIZE_CLASSES = ()  # the largest workgroup, for a matrix that is quick to factor
        spectral_checks.check_qr(vk.asarray(helpers.random_array((40, 30))))
        """,
        VKARRAY_LIMITS="maxComputeWorkGroupInvocations=224",
    )
