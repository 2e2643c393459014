"""The command stream: it records, places barriers, submits in bounded batches and waits."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from vkarray._core.errors import DeviceLostError, OutOfMemoryError
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.block import Block
from vkarray._runtime.capabilities import PUSH_DESCRIPTORS, Capabilities
from vkarray._runtime.instance import findings, raise_findings
from vkarray._runtime.timestamps import Timestamps

if TYPE_CHECKING:
    from vkarray._runtime.residents import Pipeline

T = TypeVar("T")

FORKED = (
    "vkarray was in use before this process was forked, and a Vulkan device does not survive a "
    "fork. Start processes with multiprocessing's 'spawn' method."
)
REENTERED = (
    "A finalizer or a signal handler used the device while the call that it interrupted was using "
    "it. Let it only note what is to be done, and do that after it has returned."
)

# A batch is submitted once its commands cost this much, counted in bytes moved. That is 0.1 ms on
# a fast card, enough to hide the submission, and far below a 2 s watchdog on a slow one.
BATCH_COST = 256 << 20
# The least that a command costs, which bounds a batch to 128 of them.
LEAST_COST = BATCH_COST // 128
# While the device has work in hand a batch may grow to this, since each one stalls it briefly.
MOST_COST = 8 * BATCH_COST
# A submission takes the host as long as several dispatches, so later batches gather this many.
_FEW_DISPATCHES = 32
_BATCHES_IN_FLIGHT = 8
# Polling sees the end of a batch 20 to 120 µs before a blocking wait does, but takes a core.
_POLL_SECONDS = 5e-3
# A blocking wait returns this often, so that Ctrl-C is heard.
_WAIT_NANOSECONDS = 50_000_000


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


class _Refusal:
    """Stands in for the lock of a device that cannot be used, so that no call pays for a check."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def acquire(self, *_: object, **__: object) -> NoReturn:
        raise type(self._error)(*self._error.args)

    __enter__ = __exit__ = acquire


class Stream:
    """Call every other method from inside `alone`.

    An epoch is the stretch between two barriers. A command needs a new one if it touches a block
    written in this epoch, or writes one read in it. A barrier also covers earlier submissions,
    so epochs run on across batches.
    """

    def __init__(self, device: Handle, family: int, clock_bits: int, offers: Capabilities) -> None:
        self.lock: Any = threading.RLock()
        self.busy: object = None  # see `alone`
        self.refusal: _Refusal | None = None
        self.dispatches = 0
        self.submissions = 0  # batch n signals the value n
        self.timestamps = Timestamps(device, clock_bits, offers.limits["timestampPeriod"])
        self._device = device
        self._polls = offers.kind != "cpu"  # polling would take a core from the software driver
        self._completed = 0
        self._epoch = 0
        self._cost = 0
        self._streaming = 0  # the dispatches up to the last batch, if the host has not waited since
        self._budget: float = BATCH_COST
        self._bound: Handle = None
        self._recording: Handle = None
        self._begun: Handle = None
        # Until the driver has the latest batch: the results of ending it, and of submitting it.
        self._unsent: list[int] | None = None
        api.on_loss[device] = self.refuse

        queue = api.ffi.new("VkQueue*")
        api.vkGetDeviceQueue(device, family, 0, queue)
        self._queue = queue[0]
        pool, primary = command_pool(device, family), api.VK_COMMAND_BUFFER_LEVEL_PRIMARY
        self._buffers = list(command_buffers(device, pool, primary, _BATCHES_IN_FLIGHT))
        timeline = api.new(
            "VkSemaphoreTypeCreateInfo", semaphoreType=api.VK_SEMAPHORE_TYPE_TIMELINE
        )
        info = api.new("VkSemaphoreCreateInfo", pNext=timeline)
        self._semaphore = api.create("vkCreateSemaphore", "VkSemaphore", device, info)
        self._build_structs()

        self._bind, self._push = api.vkCmdBindPipeline, api.vkCmdPushConstants
        self._dispatch, self._depend = api.vkCmdDispatch, api.vkCmdPipelineBarrier2
        self._bind_point = api.VK_PIPELINE_BIND_POINT_COMPUTE
        self._stage = api.VK_SHADER_STAGE_COMPUTE_BIT
        if PUSH_DESCRIPTORS in offers.extensions:
            address = api.vkGetDeviceProcAddr(device, b"vkCmdPushDescriptorSetKHR")
            self._describe = api.ffi.cast("PFN_vkCmdPushDescriptorSetKHR", address)

    def _build_structs(self) -> None:
        once = api.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        self._begin_info = api.new("VkCommandBufferBeginInfo", flags=once)
        self._batch = api.new("VkCommandBufferSubmitInfo")
        self._signal = api.new(
            "VkSemaphoreSubmitInfo",
            semaphore=self._semaphore,
            stageMask=api.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
        )
        self._submit_info = api.new(
            "VkSubmitInfo2",
            commandBufferInfoCount=1,
            pCommandBufferInfos=self._batch,
            signalSemaphoreInfoCount=1,
            pSignalSemaphoreInfos=self._signal,
        )
        self._wait_info = api.new(
            "VkSemaphoreWaitInfo", semaphoreCount=1, pSemaphores=[self._semaphore], pValues=[0]
        )
        self._counter = api.ffi.new("uint64_t*")
        self._stages = (
            api.VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | api.VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT
        )
        writes = api.VK_ACCESS_2_SHADER_WRITE_BIT | api.VK_ACCESS_2_TRANSFER_WRITE_BIT
        self._accesses = (
            writes | api.VK_ACCESS_2_SHADER_READ_BIT | api.VK_ACCESS_2_TRANSFER_READ_BIT
        )

        def dependency(stages: int, accesses: int) -> Handle:
            barrier = api.new(
                "VkMemoryBarrier2",
                srcStageMask=self._stages,
                srcAccessMask=writes,
                dstStageMask=stages,
                dstAccessMask=accesses,
            )
            return api.new("VkDependencyInfo", memoryBarrierCount=1, pMemoryBarriers=barrier)

        self._between = dependency(self._stages, self._accesses)
        self._to_host = dependency(api.VK_PIPELINE_STAGE_2_HOST_BIT, api.VK_ACCESS_2_HOST_READ_BIT)

    @property
    def completed(self) -> int:
        """The last batch that is known to have ended."""
        return self._completed

    def alone(self, work: Callable[..., T], *args: Any, admit: object = True) -> T:
        """`work(*args)`, while nothing else uses the device.

        The lock keeps other threads out, but not this thread's finalizers and signal handlers,
        which would find commands half recorded. `busy` refuses those. It lets in only operators
        whose first operand is `admit`.
        """
        with self.lock:
            if self.busy is not None:
                raise RuntimeError(REENTERED)
            try:
                self.busy = admit
                return work(*args)
            finally:
                self.busy = None

    def refuse(self, error: Exception) -> None:
        """Make every later use of the device raise `error`. This needs no lock."""
        self.lock = self.refusal = _Refusal(error)
        # Threads that hold the old lock, or wait for it, come to `_send` next.
        self._recording = self._begun = None

    def _lose(self, cause: str) -> NoReturn:
        """Tensors may now hold anything, and no later read may pretend otherwise."""
        error = DeviceLostError(f"{cause}; restart the process to use the device again")
        self.refuse(error)
        raise error

    def _check(self, function: str, result: int) -> None:
        if result < 0:
            error = api.error(function, result)
            if isinstance(error, DeviceLostError):
                self.refuse(error)
            raise error

    def call(self, function: str, *args: Any) -> None:
        """`api.call`, for a function whose arguments do not name the device."""
        self._check(function, getattr(api, function)(*args))

    def commands(self) -> Handle:
        """The command buffer that is being recorded."""
        if self._recording is None:
            self._begin()
            self._recording, self._begun, self._bound = self._begun, None, None
        return self._recording

    def _begin(self) -> None:
        if self._begun is None:
            self.wait(self.submissions + 1 - _BATCHES_IN_FLIGHT)
            buffer = self._buffers[self.submissions % _BATCHES_IN_FLIGHT]
            try:
                result = api.vkBeginCommandBuffer(buffer, self._begin_info)
                self._check("vkBeginCommandBuffer", result)
            except BaseException:
                api.vkResetCommandBuffer(buffer, 0)  # it may have begun, and cannot do so twice
                raise
            self._begun = buffer

    def access(self, reads: Sequence[Block], writes: Sequence[Block]) -> Handle:
        """Order the next command after those it depends on. Returns the command buffer."""
        commands = self._recording or self.commands()
        epoch = self._epoch
        hazard = False
        for block in writes:
            if block.read == epoch or block.written == epoch:
                hazard = True
        for block in reads:
            if block.written == epoch:
                hazard = True
        if hazard:
            self._depend(commands, self._between)
            self._epoch = epoch = epoch + 1
        for block in writes:
            block.written = epoch
        for block in reads:
            block.read = epoch
        return commands

    def dispatch(self, command: Command, reads: Sequence[Block], writes: Sequence[Block]) -> None:
        commands = self.access(reads, writes)
        if command.pipeline is not self._bound:
            self._bound = None  # in case Ctrl-C strikes between these lines
            self._bind(commands, self._bind_point, command.pipeline)
            self._bound = command.pipeline
        if command.descriptors is not None:
            self._describe(commands, self._bind_point, command.layout, 0, 1, command.descriptors)
        self._push(commands, command.layout, self._stage, 0, command.size, command.constants)
        self.dispatches += 1  # first, since Ctrl-C is heard as the next call returns
        self._dispatch(commands, *command.grid)
        self._cost += command.cost
        if self._cost >= self._budget or findings:
            self._submit_if_due()

    def write_barrier(self, commands: Handle) -> None:
        self._depend(commands, self._between)

    def write(self, commands: Handle, command: Command) -> None:
        """Record a dispatch in some other command buffer."""
        self._bind(commands, self._bind_point, command.pipeline)
        if command.descriptors is not None:
            self._describe(commands, self._bind_point, command.layout, 0, 1, command.descriptors)
        self._push(commands, command.layout, self._stage, 0, command.size, command.constants)
        self._dispatch(commands, *command.grid)

    def execute(self, secondary: Handle, dispatches: int, cost: int) -> None:
        """Run a secondary command buffer, which must end with a barrier."""
        self.barrier()
        self._bound = None
        self.dispatches += dispatches
        api.vkCmdExecuteCommands(self.commands(), 1, secondary)
        self.spend(cost)

    def spend(self, cost: int) -> None:
        """Count a command other than a dispatch against the batch."""
        self._cost += max(cost, LEAST_COST)
        if self._cost >= self._budget or findings:
            self._submit_if_due()

    def _submit_if_due(self) -> None:
        few = self._streaming and self.dispatches - self._streaming < _FEW_DISPATCHES
        try:
            if not findings and (
                (few and self._cost < MOST_COST // 2)
                or (self._cost < MOST_COST and self.submissions - self._poll() >= 2)
            ):
                self._budget = self._cost + BATCH_COST
            else:
                self.submit()
                self._streaming = self.dispatches
        except OutOfMemoryError:
            pass  # The command is recorded, so its call has succeeded. The next one tries again.

    @contextlib.contextmanager
    def one_batch(self) -> Iterator[None]:
        """Hold back submissions in the block, so that no wait for the host falls inside it."""
        self._budget = math.inf
        try:
            yield
        finally:
            self._budget = BATCH_COST
        self.spend(0)

    def barrier(self) -> None:
        self._depend(self.commands(), self._between)
        self._epoch += 1

    def initialize(self, image: Handle) -> None:
        """Move a new image to the general layout, where it stays."""
        barrier = api.new(
            "VkImageMemoryBarrier2",
            dstStageMask=self._stages,
            dstAccessMask=self._accesses,
            newLayout=api.VK_IMAGE_LAYOUT_GENERAL,
            srcQueueFamilyIndex=0xFFFFFFFF,
            dstQueueFamilyIndex=0xFFFFFFFF,
            image=image,
            subresourceRange=(api.VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1),
        )
        info = api.new("VkDependencyInfo", imageMemoryBarrierCount=1, pImageMemoryBarriers=barrier)
        self._depend(self.commands(), info)

    def submit(self) -> int:
        """Send what is recorded. Returns the batch to wait for, to see all work so far."""
        if (commands := self._recording) is not None:
            self._depend(commands, self._to_host)
            self._batch.commandBuffer = commands
            self._signal.value = batch = self.submissions + 1
            self._cost, self._budget = 0, BATCH_COST
            self._recording, self._unsent, self.submissions = None, [], batch
        self._send()
        raise_findings()
        return self.submissions

    def _send(self) -> None:
        """Hand the latest batch over, going on from where Ctrl-C or a lack of memory stopped it."""
        if self.refusal:
            self.refusal.acquire()
        if (results := self._unsent) is None:
            return
        # No bytecode runs inside `extend`, so Ctrl-C cannot part a call from its record.
        if not results:
            results.extend(map(api.vkEndCommandBuffer, [self._batch.commandBuffer]))
        if results == [0]:
            arguments = (self._queue, 1, self._submit_info, api.ffi.NULL)
            results.extend(starmap(api.vkQueueSubmit2, [arguments]))
        if results[-1]:
            function = "vkEndCommandBuffer" if results[0] else "vkQueueSubmit2"
            error = api.error(function, results[-1])
            if isinstance(error, OutOfMemoryError) and not results[0]:
                self._unsent = [0]  # Vulkan promises that such a submission changed nothing
            elif isinstance(error, DeviceLostError):
                self.refuse(error)
            else:
                self._lose(f"{error}, and its work is lost")
            raise error
        self._unsent = None

    def _poll(self) -> int:
        """The last batch that the device has completed."""
        result = api.vkGetSemaphoreCounterValue(self._device, self._semaphore, self._counter)
        self._check("vkGetSemaphoreCounterValue", result)
        if self._counter[0] > self.submissions:  # some drivers end all waits this way at a reset
            self._lose("The device was reset")
        self._completed = int(self._counter[0])
        return self._completed

    def wait(self, batch: int) -> None:
        self._send()
        if batch <= self._completed:
            return
        if self._polls:
            deadline = time.perf_counter() + _POLL_SECONDS
            while time.perf_counter() < deadline:
                if self._poll() >= batch:
                    return
        self._wait_info.pValues[0] = batch
        while result := api.vkWaitSemaphores(self._device, self._wait_info, _WAIT_NANOSECONDS):
            self._check("vkWaitSemaphores", result)
        if self._poll() < batch:  # on a lost device, a wait may report success
            self._lose("The device gave up its work")

    def finish(self) -> None:
        self._streaming = 0
        batch = self.submit()
        self._begin()  # the next command buffer, in time that would be spent waiting
        self.wait(batch)

    def drain(self) -> None:
        """Wait for what was submitted, and leave the rest unsent."""
        self.wait(self.submissions)


def command_pool(device: Handle, family: int) -> Handle:
    flags = api.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
    info = api.new("VkCommandPoolCreateInfo", flags=flags, queueFamilyIndex=family)
    return api.create("vkCreateCommandPool", "VkCommandPool", device, info)


def command_buffers(device: Handle, pool: Handle, level: int, count: int) -> Handle:
    """A C array of new command buffers."""
    info = api.new(
        "VkCommandBufferAllocateInfo", commandPool=pool, level=level, commandBufferCount=count
    )
    buffers = api.ffi.new("VkCommandBuffer[]", count)
    api.call("vkAllocateCommandBuffers", device, info, buffers)
    return buffers
