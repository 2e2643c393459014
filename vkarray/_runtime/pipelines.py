"""Compute pipelines: building them within the device's limits, and destroying them."""

import itertools
import weakref
from collections import deque
from collections.abc import Sequence

from vkarray._core import activity, counters
from vkarray._core.errors import VulkanError
from vkarray._runtime import compiler, diskcache, moltenvk, spirv
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.capabilities import Capabilities
from vkarray._runtime.cooperative import MatrixShape
from vkarray._runtime.encoder import Kernel
from vkarray._runtime.instance import raise_validation_messages
from vkarray._runtime.stream import Stream
from vkarray._runtime.subgroups import Subgroups

_COMMON_SUBGROUP_OPERATIONS = sum(
    spirv.SUBGROUP_CLASSES[f"subgroup {name}"]
    for name in ("vote", "arithmetic", "ballot", "shuffle")
)

# The VkPipelineCache is reset when it exceeds this size, which is checked every so many builds.
_MAX_CACHE_BYTES = 128 << 20
_BUILDS_PER_CHECK = 256


class Pipelines:
    def __init__(self, device: Handle, caps: Capabilities, stream: Stream) -> None:
        limits = caps.limits
        self._device = device
        self._limits = limits
        self._stream = stream
        self._build_counter = itertools.count(1)
        # Each pipeline by a weak reference to its kernel, whose death appends it to `_dropped`.
        self._handles: dict[weakref.ref[Kernel], Handle] = {}
        self._dropped: list[weakref.ref[Kernel]] = []
        # Unreferenced pipelines, each with the number of the last batch that may use it.
        self._retired: deque[tuple[int, Handle]] = deque()
        self._missing_features = caps.missing_features
        self._is_moltenvk = caps.is_moltenvk
        self._has_int64 = caps.features["shaderInt64"]
        self._layouts: dict[int, Handle] = {}  # pipeline layouts, by number of images
        self._cache_name = f"vkarray-{caps.cache_id}.pipelines"
        self._saved_cache_data = diskcache.load(self._cache_name) or b""
        try:
            self._cache = self._open_cache()
        except VulkanError:  # drivers should ignore unusable cache data, but some fail
            self._saved_cache_data = b""
            self._cache = self._open_cache()
        self.subgroups = Subgroups(caps)
        self._matrix_shapes = caps.matrix_shapes if self.subgroups.has_fixed_size else {}
        self.push_bytes: int = min(limits["maxPushConstantsSize"], 256) // 4 * 4
        self.max_threads: int = min(
            self.subgroups.max_threads, limits["maxComputeWorkGroupSize"][0]
        )
        # Whether the device lacks a common subgroup operation. Shaders then emulate them through
        # one word of shared memory for each thread.
        self.basic_subgroups: bool = bool(
            _COMMON_SUBGROUP_OPERATIONS & ~limits["subgroupSupportedOperations"]
        )
        emulation_bytes = 4 * min(self.max_threads, 1024) if self.basic_subgroups else 0
        self.shared_bytes: int = limits["maxComputeSharedMemorySize"] - emulation_bytes
        self.divides_exactly = caps.divides_exactly
        self.fuses_fma = caps.fuses_fma
        self.max_images: int = caps.features["pushDescriptor"] and min(
            limits["maxPushDescriptors"],
            limits["maxPerStageDescriptorStorageImages"],
            limits["maxDescriptorSetStorageImages"],
            limits["maxPerStageResources"],
        )

    def _open_cache(self) -> Handle:
        data = api.ffi.from_buffer(self._saved_cache_data)
        info = api.new("VkPipelineCacheCreateInfo", initialDataSize=len(data), pInitialData=data)
        return api.create("vkCreatePipelineCache", "VkPipelineCache", self._device, info)

    def matrix_shapes(self, extension: str) -> tuple[MatrixShape, ...]:
        """An extension's cooperative matrix shapes, if the device and the compiler support it."""
        shapes = self._matrix_shapes.get(extension, ())
        return (
            shapes
            if shapes and compiler.supports_extension(extension.replace("VK_", "GL_"))
            else ()
        )

    def kernel(
        self,
        source: str,
        *,
        threads: int,
        strict: bool,
        textures: Sequence[int],
        constant_bytes: int,
        wide: bool,
        may_raise: bool,
    ) -> Kernel:
        """Compile GLSL. The pipeline lives until the result is dropped and its work completes.

        `strict` asks for IEEE arithmetic (`spirv.make_strict`), `textures` has the positions of the
        images among a dispatch's blocks, and `wide` means 64-bit workgroup indices.
        """
        _check_limit(threads, self.max_threads, "threads", "maxComputeWorkGroupInvocations")
        _check_limit(len(textures), self.max_images, "images", "maxPerStageDescriptorStorageImages")
        # Use the stream's lock. With a second lock, a finalizer that computes could take the two in
        # the opposite order and deadlock.
        with self._stream.lock, activity.span("compile"):
            self.destroy_retired()
            layout, spills = self._layout(len(textures)), constant_bytes > self.push_bytes
            kernel = Kernel(layout, textures, wide=wide, spills=spills, may_raise=may_raise)
            kernel.pipeline = self._build(source, threads, strict, layout)
            self._handles[weakref.ref(kernel, self._dropped.append)] = kernel.pipeline
        return kernel

    def destroy_retired(self) -> None:
        """Destroy the unreferenced pipelines whose last batch has completed."""
        batches = self._stream.batches
        last_use = batches.submissions + (0 if batches.current_buffer is None else 1)
        while self._dropped:
            self._retired.append((last_use, self._handles.pop(self._dropped.pop())))
        while self._retired and self._retired[0][0] <= batches.completed:
            api.vkDestroyPipeline(self._device, self._retired.popleft()[1], api.ffi.NULL)

    def _layout(self, image_count: int) -> Handle:
        if image_count not in self._layouts:
            stage = api.VK_SHADER_STAGE_COMPUTE_BIT
            sets = []
            if image_count:
                info = api.new(
                    "VkDescriptorSetLayoutCreateInfo",
                    flags=api.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
                    bindingCount=image_count,
                    pBindings=[
                        # binding, type, count, stages
                        (n, api.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, 1, stage)
                        for n in range(image_count)
                    ],
                )
                function = "vkCreateDescriptorSetLayout"
                sets.append(api.create(function, "VkDescriptorSetLayout", self._device, info))
            info = api.new(
                "VkPipelineLayoutCreateInfo",
                setLayoutCount=len(sets),
                pSetLayouts=sets,
                pushConstantRangeCount=1,
                pPushConstantRanges=[(stage, 0, self.push_bytes)],
            )
            layout = api.create("vkCreatePipelineLayout", "VkPipelineLayout", self._device, info)
            self._layouts[image_count] = layout
        return self._layouts[image_count]

    def _build(self, source: str, threads: int, strict: bool, layout: Handle) -> Handle:
        if next(self._build_counter) % _BUILDS_PER_CHECK == 0:
            self._reset_cache_if_large()
        code = compiler.compile_shader(source)
        if missing := self._missing_features(code):
            raise VulkanError(f"A kernel needs {' and '.join(missing)}, which the device lacks")
        name = "maxComputeSharedMemorySize"
        _check_limit(spirv.shared_bytes(code), self._limits[name], "bytes of shared memory", name)
        code = spirv.strip_names(code)
        if strict:
            code = spirv.make_strict(code, self._limits)
        if self._is_moltenvk:
            code = moltenvk.rewrite(code, has_int64=self._has_int64)
        code = self.subgroups.fix_size(code)
        words = api.ffi.from_buffer("uint32_t[]", code)
        info = api.new("VkShaderModuleCreateInfo", codeSize=len(code), pCode=words)
        module = api.create("vkCreateShaderModule", "VkShaderModule", self._device, info)
        try:
            raise_validation_messages()  # a driver may crash on an invalid module
            options = self.subgroups.stage_options(threads)
            stage = api.new(
                "VkPipelineShaderStageCreateInfo",
                stage=api.VK_SHADER_STAGE_COMPUTE_BIT,
                module=module,
                pName="main",
                **options,
            )
            info = api.new("VkComputePipelineCreateInfo", stage=stage, layout=layout)
            pipeline = api.create(
                "vkCreateComputePipelines", "VkPipeline", self._device, self._cache, 1, info
            )
        finally:
            api.vkDestroyShaderModule(self._device, module, api.ffi.NULL)
        counters.count("pipelines")
        return pipeline

    def _reset_cache_if_large(self) -> None:
        """A VkPipelineCache cannot evict entries, so replace a large one with an empty one."""
        size = api.ffi.new("size_t*")
        api.call("vkGetPipelineCacheData", self._device, self._cache, size, api.ffi.NULL)
        if size[0] > _MAX_CACHE_BYTES:
            info = api.new("VkPipelineCacheCreateInfo")
            fresh = api.create("vkCreatePipelineCache", "VkPipelineCache", self._device, info)
            full, self._cache, self._saved_cache_data = self._cache, fresh, b""
            api.vkDestroyPipelineCache(self._device, full, api.ffi.NULL)

    def save(self) -> None:
        """Write the driver's cache to disk, if it grew."""
        self._reset_cache_if_large()
        size = api.ffi.new("size_t*")
        api.call("vkGetPipelineCacheData", self._device, self._cache, size, api.ffi.NULL)
        if size[0] > len(self._saved_cache_data):
            data = api.ffi.new("char[]", size[0])
            api.call("vkGetPipelineCacheData", self._device, self._cache, size, data)
            diskcache.store(self._cache_name, api.ffi.buffer(data, size[0])[:])


def _check_limit(needed: int, allowed: int, what: str, limit: str) -> None:
    if needed > allowed:
        raise VulkanError(f"A kernel needs {needed} {what}, but {limit} allows {allowed}")
