"""The command stream: it records commands, inserts barriers, and decides when to submit."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from vkarray._core.errors import OutOfMemoryError
from vkarray._runtime import encoder
from vkarray._runtime.batches import Batches, PoisonedLock
from vkarray._runtime.binding import Handle, api
from vkarray._runtime.block import Block
from vkarray._runtime.capabilities import PUSH_DESCRIPTORS, Capabilities
from vkarray._runtime.encoder import MIN_COST, Encoder
from vkarray._runtime.instance import validation_messages
from vkarray._runtime.timestamps import Timestamps

T = TypeVar("T")

FORKED = (
    "vkarray was in use before this process was forked, and a Vulkan device does not survive a "
    "fork. Start processes with multiprocessing's 'spawn' method."
)
REENTERED = (
    "A finalizer or a signal handler used the device while the call that it interrupted was using "
    "it. Let it only note what is to be done, and do that after it has returned."
)

# A batch is submitted once its commands cost this much, in bytes of memory traffic. That is 50 µs
# on a fast GPU, enough to hide the submission, and far below the 2 s watchdog on a slow one.
BATCH_COST = 64 * MIN_COST
# While the device is busy, a batch may grow to this cost, because each submission stalls it
# briefly.
MAX_COST = 16 * BATCH_COST
# A submission costs the host as much as several dispatches. So every batch but the first since a
# wait collects this many, and twice the cost.
_MIN_DISPATCHES_PER_BATCH = 32
# Up to this many batches after a wait may have fewer, or a short run would leave the device idle.
_EARLY_BATCHES = 16


class Stream(Encoder):
    """One device's in-order command stream. Call the other methods from inside `run_exclusive`.

    Hazards are tracked by epoch, the span between two barriers. A command needs a barrier if it
    accesses a block that was written in this epoch, or writes one that was read in it. A barrier
    also covers earlier submissions, so epochs continue across batches.
    """

    def __init__(
        self, device: Handle, queue_family: int, timestamp_bits: int, caps: Capabilities
    ) -> None:
        push_descriptors = None
        if PUSH_DESCRIPTORS in caps.extensions:
            address = api.vkGetDeviceProcAddr(device, b"vkCmdPushDescriptorSetKHR")
            push_descriptors = api.ffi.cast("PFN_vkCmdPushDescriptorSetKHR", address)
        hazard_barrier = encoder.barrier(encoder.device_stages(), encoder.device_accesses())
        super().__init__(push_descriptors, hazard_barrier, caps.limits["maxComputeWorkGroupCount"])
        self._final_barrier = encoder.barrier(
            encoder.device_stages() | api.VK_PIPELINE_STAGE_2_HOST_BIT,
            encoder.device_accesses() | api.VK_ACCESS_2_HOST_READ_BIT,
        )
        self.lock: Any = threading.RLock()
        self.busy: object = None  # see `run_exclusive`
        self.poisoned_lock: PoisonedLock | None = None
        self.timestamps = Timestamps(device, timestamp_bits, caps.limits["timestampPeriod"])
        # Busy-waiting would take a core from the software driver.
        self.batches = Batches(
            device, queue_family, busy_waits=caps.kind != "cpu", on_loss=self.poison
        )
        # How many secondary command buffers have run. They do not update `Block.write_epoch`.
        self.secondary_count = 0
        self._secondary_batch = 0  # the last batch that runs one
        self._has_unified_memory = caps.has_unified_memory
        self._epoch = 0
        # The value of `dispatches` at the last submission, or 0 if the host has waited since.
        self._dispatches_at_submit = 0
        self._batches_since_wait = 0
        self._submit_at_cost = BATCH_COST

    def run_exclusive(
        self, work: Callable[..., T], *args: Any, allowed_operator: object = True
    ) -> T:
        """Call `work(*args)` with exclusive use of the device.

        The lock keeps other threads out. It is re-entrant, so this thread's finalizers and signal
        handlers could still get in and find a command half recorded. The `busy` flag makes them
        raise instead. Only lazy calls of the operator named by `allowed_operator` get through.
        """
        with self.lock:
            if self.busy is not None:
                raise RuntimeError(REENTERED)
            try:
                self.busy = allowed_operator
                return work(*args)
            finally:
                self.busy = None

    def poison(self, error: Exception) -> None:
        """Make every later use of the device raise `error`. This needs no lock."""
        self.lock = self.poisoned_lock = poisoned_lock = PoisonedLock(error)
        self.batches.poison(poisoned_lock)

    def commands(self) -> Handle:
        """The command buffer that is being recorded."""
        if self.batches.current_buffer is None:
            self._bound_pipeline = None
            self.batches.open_buffer()
        return self.batches.current_buffer

    def access(self, reads: Sequence[Block], writes: Sequence[Block]) -> Handle:
        commands = self.batches.current_buffer or self.commands()
        epoch = self._epoch
        hazard = False
        for block in writes:
            if block.read_epoch == epoch or block.write_epoch == epoch:
                hazard = True
        for block in reads:
            if block.write_epoch == epoch:
                hazard = True
        if hazard:
            self._pipeline_barrier(commands, self._hazard_barrier)
            self._epoch = epoch = epoch + 1
        for block in writes:
            block.write_epoch = epoch
        for block in reads:
            block.read_epoch = epoch
        if self._has_unified_memory:  # elsewhere the host never writes to a block itself
            batch = self.batches.submissions + 1
            for block in (*writes, *reads):
                block.batch = batch
        return commands

    def last_batch(self, block: Block) -> int:
        """On unified memory, the last batch that may use a block. It may still be recording."""
        return max(block.batch, self._secondary_batch) if block.is_prerecorded else block.batch

    def execute(self, secondary: Handle, dispatches: int, cost: int) -> None:
        """Execute a secondary command buffer, which must end with a barrier."""
        self.barrier()
        self._bound_pipeline = None
        self.dispatches += dispatches
        self.secondary_count += 1
        self._secondary_batch = self.batches.submissions + 1
        api.vkCmdExecuteCommands(self.commands(), 1, secondary)
        self.add_cost(cost)

    def add_cost(self, cost: int) -> None:
        """Add the cost of a command other than a dispatch to the batch, and submit if it is due."""
        self.cost += max(cost, MIN_COST)
        if self.cost >= self._submit_at_cost or validation_messages:
            self._submit_if_due()

    def _submit_if_due(self) -> None:
        """Submit, unless the batch may still grow: it is short, or two batches are in flight."""
        batches = self.batches
        if not self._dispatches_at_submit:
            self._batches_since_wait = min_cost = 0
        elif self.dispatches - self._dispatches_at_submit >= _MIN_DISPATCHES_PER_BATCH:
            min_cost = 2 * BATCH_COST
        else:
            min_cost = 0 if self._batches_since_wait < _EARLY_BATCHES else MAX_COST // 2
        try:
            if not validation_messages and (
                self.cost < min_cost
                or (self.cost < MAX_COST and batches.submissions - batches.poll() >= 2)
            ):
                self._submit_at_cost = self.cost + BATCH_COST
            else:
                self.submit()
                self._dispatches_at_submit = self.dispatches
                self._batches_since_wait += 1
        except OutOfMemoryError:
            # The command is recorded, so its call has succeeded. The next call retries the
            # submission.
            pass

    @contextlib.contextmanager
    def one_batch(self) -> Iterator[None]:
        """Do not submit inside the `with` block, so that timestamps include no host delay."""
        self._submit_at_cost = math.inf
        try:
            yield
        finally:
            self._submit_at_cost = BATCH_COST
        self.add_cost(0)

    def barrier(self) -> None:
        self._pipeline_barrier(self.commands(), self._hazard_barrier)
        self._epoch += 1

    def initialize_image(self, image: Handle) -> None:
        """Transition a new image to the general layout, where it stays."""
        self._pipeline_barrier(self.commands(), encoder.image_barrier(image))

    def submit(self) -> int:
        """Submit the recorded commands. Returns the number of the last batch."""
        self.cost, self._submit_at_cost = 0, BATCH_COST
        return self.batches.submit()

    def finish(self) -> None:
        """Submit the recorded commands and wait for them."""
        self.cost, self._submit_at_cost, self._dispatches_at_submit = 0, BATCH_COST, 0
        if (commands := self.batches.current_buffer) is not None:
            # The host needs a barrier anyway. Ending the epoch with it saves the next one.
            self._pipeline_barrier(commands, self._final_barrier)
            self._epoch += 1
        self.batches.submit_and_wait()
