"""The subgroup size, registers and cores that are derived from what each vendor reports."""

import pytest

from tests.support.helpers import run_script
from vkarray._runtime import vendors
from vkarray._runtime.binding import api
from vkarray._runtime.vendors import AMD, APPLE, INTEL, NVIDIA, QUALCOMM

COMPUTE, FRAGMENT = api.VK_SHADER_STAGE_COMPUTE_BIT, 0x10
UNKNOWN = 0x10005


def choose(vendor, smallest, reported, *, kind="integrated", control=True, stages=COMPUTE):
    """The subgroup size and the registers of such a device."""
    limits = {
        "minSubgroupSize": smallest,
        "subgroupSize": reported,
        "requiredSubgroupSizeStages": stages,
    }
    size = vendors.subgroup_size(vendor, limits, {"subgroupSizeControl": control})
    return size, vendors.registers_per_thread(vendor, kind, limits | {"subgroupSize": size})


@pytest.mark.parametrize(
    ("vendor", "smallest", "reported", "expected"),
    [
        (NVIDIA, 32, 32, (32, 255)),
        (AMD, 32, 64, (64, 255)),
        (INTEL, 8, 32, (8, 128)),
        (INTEL, 16, 32, (16, 128)),
        (QUALCOMM, 64, 128, (64, 128)),
        (APPLE, 4, 32, (32, 128)),
        (UNKNOWN, 16, 32, (32, 128)),
    ],
)
def test_subgroup_size_and_registers(vendor, smallest, reported, expected):
    assert choose(vendor, smallest, reported) == expected


@pytest.mark.parametrize("lacks", [{"control": False}, {"stages": FRAGMENT}])
def test_intel_has_fewer_registers_if_the_size_cannot_be_required(lacks):
    assert choose(INTEL, 8, 32, **lacks) == (32, 32)
    assert choose(INTEL, 16, 32, **lacks) == (32, 64)


def test_a_software_driver_gets_the_largest_kernels():
    assert choose(UNKNOWN, 8, 8, kind="cpu") == (8, 255)


@pytest.mark.parametrize("extension", vendors.CORE_COUNT_EXTENSIONS)
def test_cores_come_from_an_extension(extension):
    struct, member = vendors.CORE_COUNT_EXTENSIONS[extension]
    reported = api.new(struct, **{member: 7})
    assert vendors.core_count("discrete", {member: getattr(reported, member)}) == 7


def test_cores_are_guessed_if_none_are_reported():
    guesses = [vendors.core_count(kind, {}) for kind in ("cpu", "integrated", "discrete")]
    assert guesses == [4, 16, 64]
    assert vendors.core_count("discrete", {"shaderSMCount": 0}) == 64


def test_data_takes_a_quarter_of_the_registers():
    assert [vendors.data_bytes_per_thread(count) for count in (32, 128, 255)] == [32, 128, 256]


@pytest.mark.parametrize("has_feature", [False, True])
def test_shaders_with_subgroups_ask_for_reconvergence(has_feature):
    source = f"""
        from vkarray._runtime import compiler, pipelines, spirv

        class Compiled(Exception):
            pass

        def stop(self, source, *rest):
            raise Compiled(spirv.disassemble(compiler.compile_shader(source))[0])

        def asks(call):
            try:
                call().tolist()
            except Compiled as compiled:
                # OpExecutionMode, with SubgroupUniformControlFlowKHR
                return any(each[0] == 16 and each[2] == 4421 for each in compiled.args[0])

        x = vk.asarray(np.ones(5000, "float32"), storage="buffer")
        vk.synchronize()
        x.device._capabilities.features["shaderSubgroupUniformControlFlow"] = {has_feature}
        pipelines.Pipelines._build = stop
        assert asks(x.sum) is {has_feature}
        assert asks(lambda: x + x) is False
    """
    run_script(source)
