"""Queue submission: a ring of command buffers (batches), tracked by one timeline semaphore."""

import time
from collections.abc import Callable
from itertools import starmap
from typing import Any, NoReturn

from vkarray._core.activity import open_profiles, span
from vkarray._core.errors import DeviceLostError, OutOfMemoryError
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.encoder import barrier
from vkarray._runtime.instance import raise_validation_messages, validation_messages

_SUCCESS = 0  # VK_SUCCESS
_BATCHES_IN_FLIGHT = 8
# Busy-waiting sees a batch complete 20 to 120 µs sooner than a blocking wait does. It takes a whole
# core, so it stops after this long.
_POLL_SECONDS = 5e-3
# A blocking wait times out this often, so that Python can handle Ctrl-C.
_WAIT_NANOSECONDS = 50_000_000


class PoisonedLock:
    """Replaces the lock of a lost or forked device, and raises its error when acquired.

    Every call takes the lock anyway, so a healthy device pays for no extra check.
    """

    def __init__(self, error: Exception) -> None:
        self._error = error

    def acquire(self, *_: object, **__: object) -> NoReturn:
        raise type(self._error)(*self._error.args)

    def release(self) -> None:
        pass

    __enter__ = __exit__ = acquire


class Batches:
    """Begins, submits and waits for command buffers. Call with the stream's lock held.

    Batches are numbered from 1, and batch n signals the value n on the timeline semaphore.
    """

    def __init__(
        self,
        device: Handle,
        queue_family: int,
        busy_waits: bool,
        on_loss: Callable[[Exception], None],
    ) -> None:
        self.submissions = 0  # which is also the number of the last batch
        self.completed = 0  # the last batch that is known to have completed
        self.current_buffer: Handle = None  # the command buffer being recorded, if any
        self.poisoned_lock: PoisonedLock | None = None
        self._device = device
        self._busy_waits = busy_waits
        self._on_loss = api.on_loss[device] = on_loss
        # A command buffer that has been begun ahead of time, and is still empty.
        self._next_buffer: Handle = None
        # While the latest batch is not yet submitted: the VkResults so far of vkEndCommandBuffer
        # and vkQueueSubmit2.
        self._submit_results: list[int] | None = None

        queue = api.ffi.new("VkQueue*")
        api.vkGetDeviceQueue(device, queue_family, 0, queue)
        self._queue = queue[0]
        pool, primary = command_pool(device, queue_family), api.VK_COMMAND_BUFFER_LEVEL_PRIMARY
        self._buffers = list(command_buffers(device, pool, primary, _BATCHES_IN_FLIGHT))
        timeline = api.new(
            "VkSemaphoreTypeCreateInfo", semaphoreType=api.VK_SEMAPHORE_TYPE_TIMELINE
        )
        info = api.new("VkSemaphoreCreateInfo", pNext=timeline)
        self._semaphore = api.create("vkCreateSemaphore", "VkSemaphore", device, info)
        self._build_structs()

    def _build_structs(self) -> None:
        once = api.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        self._begin_info = api.new("VkCommandBufferBeginInfo", flags=once)
        self._buffer_submit_info = api.new("VkCommandBufferSubmitInfo")
        self._signal = api.new(
            "VkSemaphoreSubmitInfo",
            semaphore=self._semaphore,
            stageMask=api.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
        )
        self._submit_info = api.new(
            "VkSubmitInfo2",
            commandBufferInfoCount=1,
            pCommandBufferInfos=self._buffer_submit_info,
            signalSemaphoreInfoCount=1,
            pSignalSemaphoreInfos=self._signal,
        )
        self._wait_info = api.new(
            "VkSemaphoreWaitInfo", semaphoreCount=1, pSemaphores=[self._semaphore], pValues=[0]
        )
        self._counter = api.ffi.new("uint64_t*")
        self._host_barrier = barrier(
            api.VK_PIPELINE_STAGE_2_HOST_BIT, api.VK_ACCESS_2_HOST_READ_BIT
        )

    def poison(self, poisoned_lock: PoisonedLock) -> None:
        self.poisoned_lock = poisoned_lock
        # Threads that hold or wait for the old lock now reach `_finish_submit`, which raises.
        self.current_buffer = self._next_buffer = None

    def _mark_lost(self, cause: str) -> NoReturn:
        """Treat the device as lost. Tensors may hold garbage, so every later use must raise."""
        error = DeviceLostError(f"{cause}; restart the process to use the device again")
        self._on_loss(error)
        raise error

    def _check(self, function: str, result: int) -> None:
        if result < 0:
            error = api.error(function, result)
            if isinstance(error, DeviceLostError):
                self._on_loss(error)
            raise error

    def call(self, function: str, *args: Any) -> None:
        """Like `api.call`, for a function whose first argument is not the device."""
        self._check(function, getattr(api, function)(*args))

    def open_buffer(self) -> None:
        """Set `current_buffer` to a command buffer that has been begun."""
        self._begin_next_buffer()
        self.current_buffer, self._next_buffer = self._next_buffer, None

    def _begin_next_buffer(self) -> None:
        """Begin the ring's next command buffer, after waiting for the batch that last used it."""
        if self._next_buffer is None:
            self.wait(self.submissions + 1 - _BATCHES_IN_FLIGHT)
            buffer = self._buffers[self.submissions % _BATCHES_IN_FLIGHT]
            try:
                if result := api.vkBeginCommandBuffer(buffer, self._begin_info):
                    self._check("vkBeginCommandBuffer", result)
            except BaseException:
                # A command buffer that was begun must be reset before it is begun again.
                api.vkResetCommandBuffer(buffer, 0)
                raise
            self._next_buffer = buffer

    def submit(self, ends_with_barrier: bool = False) -> int:
        """Submit the recorded commands. Returns the number of the last batch.

        `ends_with_barrier` says that the last command already makes writes visible to the host.
        """
        if (commands := self.current_buffer) is not None:
            if not ends_with_barrier:
                api.vkCmdPipelineBarrier2(commands, self._host_barrier)
            self._buffer_submit_info.commandBuffer = commands
            self._signal.value = batch = self.submissions + 1
            self.current_buffer, self._submit_results, self.submissions = None, [], batch
        self._finish_submit()
        if validation_messages:
            raise_validation_messages()
        return self.submissions

    def _finish_submit(self) -> None:
        """End and submit the latest batch, resuming after any Ctrl-C or out-of-memory error."""
        if self.poisoned_lock:
            self.poisoned_lock.acquire()
        if (results := self._submit_results) is None:
            return
        # `extend` runs no bytecode, so Ctrl-C cannot come between a call and saving its result.
        if not results:
            results.extend(map(api.vkEndCommandBuffer, [self._buffer_submit_info.commandBuffer]))
        if results == [_SUCCESS]:
            arguments = (self._queue, 1, self._submit_info, api.ffi.NULL)
            results.extend(starmap(api.vkQueueSubmit2, [arguments]))
        if results[-1]:
            function = "vkEndCommandBuffer" if results[0] else "vkQueueSubmit2"
            error = api.error(function, results[-1])
            if isinstance(error, OutOfMemoryError) and not results[0]:
                # Vulkan guarantees that the failed submission changed nothing, so it can be
                # retried. Keep only the result of vkEndCommandBuffer.
                self._submit_results = [_SUCCESS]
            elif isinstance(error, DeviceLostError):
                self._on_loss(error)
            else:
                self._mark_lost(f"{error}, and its work is lost")
            raise error
        self._submit_results = None

    def poll(self) -> int:
        """The last batch that the device has completed."""
        if result := api.vkGetSemaphoreCounterValue(self._device, self._semaphore, self._counter):
            self._check("vkGetSemaphoreCounterValue", result)
        completed: int = self._counter[0]
        if completed > self.submissions:  # some drivers jump the counter at a device reset
            self._mark_lost("The device was reset")
        self.completed = completed
        return completed

    def has_completed(self, batch: int) -> bool:
        return batch <= self.completed or (batch <= self.submissions and batch <= self.poll())

    def wait(self, batch: int) -> None:
        """Block until the batch with this number has completed."""
        if self._submit_results is not None or self.poisoned_lock:
            self._finish_submit()
        if batch <= self.completed:
            return
        if open_profiles:
            with span("wait"):
                self._block_until(batch)
        else:
            self._block_until(batch)

    def _block_until(self, batch: int) -> None:
        if self._busy_waits:
            deadline = time.perf_counter() + _POLL_SECONDS
            while time.perf_counter() < deadline:
                if self.poll() >= batch:
                    return
        self._wait_info.pValues[0] = batch
        while result := api.vkWaitSemaphores(self._device, self._wait_info, _WAIT_NANOSECONDS):
            self._check("vkWaitSemaphores", result)
        if self.poll() < batch:  # on a lost device, a wait may report success
            self._mark_lost("The device did not complete its submitted work")

    def submit_and_wait(self) -> None:
        """Submit the recorded commands, which must end with a barrier to the host, and wait."""
        batch = self.submit(ends_with_barrier=True)
        self._begin_next_buffer()  # begin the next command buffer while the device works
        self.wait(batch)

    def drain(self) -> None:
        """Wait for the submitted batches, without submitting the one being recorded."""
        self.wait(self.submissions)


def command_pool(device: Handle, queue_family: int) -> Handle:
    flags = api.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
    info = api.new("VkCommandPoolCreateInfo", flags=flags, queueFamilyIndex=queue_family)
    return api.create("vkCreateCommandPool", "VkCommandPool", device, info)


def command_buffers(device: Handle, pool: Handle, level: int, count: int) -> Handle:
    """A C array of new command buffers."""
    info = api.new(
        "VkCommandBufferAllocateInfo", commandPool=pool, level=level, commandBufferCount=count
    )
    buffers = api.ffi.new("VkCommandBuffer[]", count)
    api.call("vkAllocateCommandBuffers", device, info, buffers)
    return buffers
