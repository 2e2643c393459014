"""A physical device's limits and features, by Vulkan name, as lowered by `VKARRAY_LIMITS`."""

from dataclasses import dataclass, field
from typing import Any

from vkarray._core import settings
from vkarray._core.device_profiles import FLOAT_CONTROLS
from vkarray._runtime import cooperative, spirv, vendors
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.instance import VULKAN_1_3, extension_names

PUSH_DESCRIPTORS = "VK_KHR_push_descriptor"
# Promises that a subgroup reconverges after a branch, whatever the other subgroups are doing.
UNIFORM_CONTROL_FLOW = "VK_KHR_shader_subgroup_uniform_control_flow"

REQUIRED_FEATURES = (
    "bufferDeviceAddress",
    "timelineSemaphore",
    "synchronization2",
    "maintenance4",
)
OPTIONAL_FEATURES = (
    "shaderFloat64",
    "shaderInt64",
    "shaderFloat16",
    "shaderInt16",
    "shaderInt8",
    "storageBuffer8BitAccess",
    "storageBuffer16BitAccess",
    "shaderSubgroupExtendedTypes",
    "subgroupSizeControl",
    "computeFullSubgroups",
    "shaderSubgroupUniformControlFlow",
    "vulkanMemoryModel",
    "vulkanMemoryModelDeviceScope",
)

_BASIC_SUBGROUPS = 1  # VK_SUBGROUP_FEATURE_BASIC_BIT, which every device has

# In order of preference.
KINDS = ("discrete", "integrated", "virtual", "other", "cpu")
# Indexed by VkPhysicalDeviceType.
_KIND_BY_TYPE = ("other", "integrated", "discrete", "virtual", "cpu")
# The first lavapipe release (major * 1000 + minor) that was seen not to cut long loops short.
_LAVAPIPE_WITHOUT_LOOP_LIMIT = 26_000


@dataclass
class Capabilities:
    name: str
    kind: str
    driver: str
    driver_version: int  # major * 1000 + minor
    cache_id: str  # names the pipeline cache of this device and driver
    extensions: frozenset[str]
    limits: dict[str, Any]
    features: dict[str, bool]
    unusable_reason: str | None  # why vkarray cannot use the device
    # The supported matrix shapes of each usable cooperative matrix extension.
    matrix_shapes: dict[str, tuple[cooperative.MatrixShape, ...]] = field(default_factory=dict)
    # The effective `maxMemoryAllocationSize`. See the function `largest_allocation`.
    largest_allocation: int = 0
    vendor: int = 0  # its PCI ID

    @property
    def is_moltenvk(self) -> bool:
        return self.driver.startswith("MoltenVK")

    @property
    def has_unified_memory(self) -> bool:
        """Whether the device works in the host's RAM.

        The memory types cannot tell: with a resizable BAR, all of a discrete GPU's memory is
        host-visible too.
        """
        return self.kind in ("integrated", "cpu")

    @property
    def cores(self) -> int:
        return vendors.core_count(self.kind, self.limits)

    @property
    def registers(self) -> int:
        return vendors.registers_per_thread(self.vendor, self.kind, self.limits)

    @property
    def limits_loop_iterations(self) -> bool:
        """Whether the driver silently exits a thread's loops after 65535 iterations in total."""
        return (
            self.driver.startswith("llvmpipe")
            and self.driver_version < _LAVAPIPE_WITHOUT_LOOP_LIMIT
        )

    @property
    def divides_exactly(self) -> bool:
        """Whether `/` is known to be correctly rounded after `spirv.make_strict`."""
        modes = ("RoundingModeRTE", "SignedZeroInfNanPreserve")
        has_modes = all(self.limits[f"shader{mode}Float{n}"] for mode in modes for n in (32, 64))
        return has_modes and self.driver.startswith(("llvmpipe", "NVIDIA"))

    @property
    def fuses_fma(self) -> bool:
        """Whether `fma` is known to round once. On lavapipe, that depends on the processor."""
        return self.driver.startswith("NVIDIA")

    def missing_features(self, code: bytes) -> list[str]:
        """The features that a SPIR-V shader needs but the device does not enable.

        Passing such a shader to the driver would be undefined behaviour.
        """
        enabled = {name for name in (*REQUIRED_FEATURES, *OPTIONAL_FEATURES) if self.features[name]}
        enabled |= {name for each in self.matrix_shapes for name in cooperative.FEATURES[each]}
        operations = self.limits["subgroupSupportedOperations"]
        enabled |= {name for name, bit in spirv.SUBGROUP_CLASSES.items() if operations & bit}
        return sorted(spirv.required_features(code) - enabled)


def is_swiftshader(driver: str) -> bool:
    return driver.startswith("SwiftShader")


def chain(*structs: str) -> list[Handle]:
    """New structs, each the `pNext` of the one before."""
    links: list[Handle] = []
    for struct in reversed(structs):
        links.insert(0, api.new(struct, pNext=links[0] if links else api.ffi.NULL))
    return links


def feature_chain(extensions: frozenset[str]) -> tuple[Handle, list[Handle]]:
    """An empty `VkPhysicalDeviceFeatures2`, and the structs under it that hold the features."""
    structs = [f"VkPhysicalDeviceVulkan1{n}Features" for n in (1, 2, 3)]
    if UNIFORM_CONTROL_FLOW in extensions:
        structs.append("VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR")
    head, *rest = chain("VkPhysicalDeviceFeatures2", *structs)
    return head, [head.features, *(link[0] for link in rest)]


def query(instance: Handle, physical: Handle) -> Capabilities:
    properties = api.new("VkPhysicalDeviceProperties")
    api.vkGetPhysicalDeviceProperties(physical, properties)
    name, kind = api.text(properties.deviceName), _KIND_BY_TYPE[properties.deviceType]
    if properties.apiVersion < VULKAN_1_3:
        major, minor = properties.apiVersion >> 22, properties.apiVersion >> 12 & 0x3FF
        too_old = f"has Vulkan {major}.{minor}, not 1.3"
        return Capabilities(name, kind, "", 0, "", frozenset(), {}, {}, too_old)

    extensions = extension_names("vkEnumerateDeviceExtensionProperties", physical)
    structs = [f"VkPhysicalDeviceVulkan1{n}Properties" for n in (1, 2, 3)]
    if PUSH_DESCRIPTORS in extensions:
        structs.append("VkPhysicalDevicePushDescriptorPropertiesKHR")
    structs += [s for x, (s, _) in vendors.CORE_COUNT_EXTENSIONS.items() if x in extensions]
    head, *version_structs = chain("VkPhysicalDeviceProperties2", *structs)
    api.vkGetPhysicalDeviceProperties2(physical, head)
    limits = {
        "maxPushDescriptors": 0,
        **_numeric_members(properties.limits, *(link[0] for link in version_structs)),
    }

    head, feature_structs = feature_chain(extensions)
    api.vkGetPhysicalDeviceFeatures2(physical, head)
    features = {name: bool(value) for name, value in _numeric_members(*feature_structs).items()}
    features.setdefault("shaderSubgroupUniformControlFlow", False)
    features["pushDescriptor"] = PUSH_DESCRIPTORS in extensions
    features |= cooperative.query_features(physical, extensions)

    overrides = settings.limit_overrides()
    _apply_overrides(limits, features, overrides)
    limits["subgroupSize"] = vendors.subgroup_size(properties.vendorID, limits, features)
    vulkan_1_2 = version_structs[1]
    driver = f"{api.text(vulkan_1_2.driverName)} {api.text(vulkan_1_2.driverInfo)}"
    if is_swiftshader(driver):
        # SwiftShader runs spirv-opt. In a shader with any float control, its constant propagation
        # takes `max(4, 1)` to be undefined, and so may delete a loop's exit and all that follows.
        limits |= dict.fromkeys(FLOAT_CONTROLS, 0)
    uuid = bytes(properties.pipelineCacheUUID).hex()
    missing = [feature for feature in REQUIRED_FEATURES if not features[feature]]
    return Capabilities(
        name=name,
        kind=kind,
        driver=driver,
        driver_version=_parse_release(api.text(vulkan_1_2.driverInfo)),
        cache_id=f"{properties.vendorID:x}-{properties.deviceID:x}-{properties.driverVersion:x}-{uuid}",
        extensions=extensions,
        limits=limits,
        features=features,
        unusable_reason=f"lacks {', '.join(missing)}" if missing else None,
        matrix_shapes={
            extension: cooperative.query_shapes(instance, physical, limits["subgroupSize"])
            for extension in cooperative.usable(features)
        },
        largest_allocation=largest_allocation(vulkan_1_2.driverID, limits, overrides),
        vendor=properties.vendorID,
    )


def largest_allocation(driver_id: int, limits: dict[str, Any], overrides: dict[str, int]) -> int:
    """The size in bytes of the largest allocation to attempt.

    Vulkan lets a program ask for more than `maxMemoryAllocationSize`, and lets the driver refuse.
    NVIDIA's driver grants it. Others have been known to report success and fail later, so they are
    held to the limit.
    """
    name = "maxMemoryAllocationSize"
    if driver_id != api.VK_DRIVER_ID_NVIDIA_PROPRIETARY:
        return int(limits[name])
    lowered = (value for spelling, value in overrides.items() if spelling.lower() == name.lower())
    return min(lowered, default=int(limits["maxBufferSize"]))


def _parse_release(driver_info: str) -> int:
    """The release as major * 1000 + minor. Old lavapipe reports a `driverVersion` of 1."""
    dotted = next((word for word in driver_info.split() if word[:1].isdecimal()), "0")
    major, minor, *_ = [part if part.isdecimal() else "0" for part in f"{dotted}.0".split(".")]
    return int(major) * 1000 + int(minor)


def _numeric_members(*structs: Handle) -> dict[str, Any]:
    """The structs' numbers and short arrays of numbers, by member name."""
    numbers = {}
    for struct in structs:
        for name, member in api.ffi.typeof(struct).fields:
            if member.type.kind == "primitive":
                numbers[name] = getattr(struct, name)
            elif member.type.kind == "array" and member.type.length <= 3:
                numbers[name] = tuple(getattr(struct, name))
    return numbers


def _apply_overrides(
    limits: dict[str, Any], features: dict[str, bool], overrides: dict[str, int]
) -> None:
    """Apply `VKARRAY_LIMITS` in place. It can only lower limits and turn features off."""
    names = {name.lower(): name for name in (*features, *limits)}
    for spelling, value in overrides.items():
        name = names.get(spelling.lower(), "")
        if name in features:
            features[name] &= bool(value)
        elif name.startswith("shader"):  # float controls, which Vulkan lists as properties
            limits[name] &= bool(value)
        elif name == "subgroupSupportedOperations":
            limits[name] &= value | _BASIC_SUBGROUPS
        elif not name.startswith("max"):
            import difflib

            close = difflib.get_close_matches(spelling, [*features, *limits], n=1)
            hint = f"; did you mean {close[0]}?" if close and not name else ""
            raise ValueError(f"VKARRAY_LIMITS: {spelling!r} is no Vulkan maximum or feature{hint}")
        elif isinstance(limits[name], tuple):
            limits[name] = tuple(min(each, value) for each in limits[name])
        else:
            limits[name] = min(limits[name], value)
