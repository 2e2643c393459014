"""Writing dispatches and barriers into a command buffer."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vkarray._runtime.binding import Handle, api
from vkarray._runtime.block import Block
from vkarray._runtime.instance import findings

if TYPE_CHECKING:
    from vkarray._runtime.residents import Pipeline

# The least that a command costs, counted in bytes moved.
LEAST_COST = 2 << 20


class Command:
    """A dispatch, ready to record once the caller has filled `constants` and `views`."""

    __slots__ = (
        "constants",
        "cost",
        "descriptors",
        "grid",
        "layout",
        "owner",
        "pipeline",
        "size",
        "views",
    )

    def __init__(
        self,
        pipeline: "Pipeline",
        layout: Handle,
        grid: tuple[int, int, int],
        size: int,
        images: int,
        cost: int,
    ) -> None:
        self.owner, self.pipeline = pipeline, pipeline.handle
        self.layout = layout
        self.grid = grid
        self.size = size
        self.cost = max(cost, LEAST_COST)
        self.constants = api.ffi.new("char[]", size)
        self.views: Handle = None
        self.descriptors: Handle = None
        if images:
            blank = {"imageLayout": api.VK_IMAGE_LAYOUT_GENERAL}
            self.views = api.ffi.new("VkDescriptorImageInfo[]", [blank] * images)
            # One write fills consecutive bindings.
            self.descriptors = api.new(
                "VkWriteDescriptorSet",
                descriptorCount=images,
                descriptorType=api.VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
                pImageInfo=self.views,
            )


class Encoder:
    """What the stream and a sequence share. Each has its own way to find hazards."""

    def __init__(self, describe: Handle, between: Handle) -> None:
        """`describe` is `vkCmdPushDescriptorSetKHR`, and `between` the barrier for a hazard."""
        self.dispatches = 0
        self.cost = 0
        self._budget = math.inf
        self._bound: Handle = None
        self._describe, self._between = describe, between
        self._bind, self._push = api.vkCmdBindPipeline, api.vkCmdPushConstants
        self._dispatch, self._depend = api.vkCmdDispatch, api.vkCmdPipelineBarrier2
        self._bind_point = api.VK_PIPELINE_BIND_POINT_COMPUTE
        self._stage = api.VK_SHADER_STAGE_COMPUTE_BIT

    def access(self, reads: Sequence[Block], writes: Sequence[Block]) -> Handle:
        """Order the next command after those it depends on. Returns the command buffer."""
        raise NotImplementedError

    def dispatch(self, command: Command, reads: Sequence[Block], writes: Sequence[Block]) -> None:
        commands = self.access(reads, writes)
        if command.pipeline is not self._bound:
            self._bound = None  # in case Ctrl-C strikes between these lines
            self._bind(commands, self._bind_point, command.pipeline)
            self._bound = command.pipeline
        if command.descriptors is not None:
            self._describe(commands, self._bind_point, command.layout, 0, 1, command.descriptors)
        self._push(commands, command.layout, self._stage, 0, command.size, command.constants)
        x, y, z = command.grid
        self.dispatches += 1  # first, since Ctrl-C is heard as the next call returns
        self._dispatch(commands, x, y, z)
        self.cost += command.cost
        if self.cost >= self._budget or findings:
            self._submit_if_due()

    def _submit_if_due(self) -> None:
        """Called when the budget is spent, or the validation layer has something to say."""


def barrier(stages: int, accesses: int) -> Handle:
    """A dependency of these stages and accesses on everything that the device has written."""
    memory = api.new(
        "VkMemoryBarrier2",
        srcStageMask=device_stages(),
        srcAccessMask=api.VK_ACCESS_2_SHADER_WRITE_BIT | api.VK_ACCESS_2_TRANSFER_WRITE_BIT,
        dstStageMask=stages,
        dstAccessMask=accesses,
    )
    return api.new("VkDependencyInfo", memoryBarrierCount=1, pMemoryBarriers=memory)


def image_barrier(image: Handle) -> Handle:
    """A dependency that moves a new image to the general layout."""
    transition = api.new(
        "VkImageMemoryBarrier2",
        dstStageMask=device_stages(),
        dstAccessMask=device_accesses(),
        newLayout=api.VK_IMAGE_LAYOUT_GENERAL,
        srcQueueFamilyIndex=0xFFFFFFFF,
        dstQueueFamilyIndex=0xFFFFFFFF,
        image=image,
        subresourceRange=(api.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1),
    )
    return api.new("VkDependencyInfo", imageMemoryBarrierCount=1, pImageMemoryBarriers=transition)


def device_stages() -> int:
    return int(
        api.VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | api.VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT
    )


def device_accesses() -> int:
    reads = api.VK_ACCESS_2_SHADER_READ_BIT | api.VK_ACCESS_2_TRANSFER_READ_BIT
    return int(reads | api.VK_ACCESS_2_SHADER_WRITE_BIT | api.VK_ACCESS_2_TRANSFER_WRITE_BIT)
