"""Timestamp queries, which read the device's clock for `vk.profile` and `cupy.cuda.Event`."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from vkarray._runtime.binding import Handle, api

_CAPACITY = 2048


_Listener: TypeAlias = Callable[["Timestamp"], None]


@dataclass
class Timestamp:
    """The moment at which the device finished all earlier commands. It is NaN until collected."""

    recorded_at: float  # by `time.perf_counter`
    on_collected: _Listener | None = None
    seconds: float = math.nan  # by the device's clock
    host_seconds: float = math.nan  # an estimate of the same moment by `time.perf_counter`


class Timestamps:
    """The timestamps that are recorded but not yet read. The stream's lock guards them."""

    def __init__(self, device: Handle, valid_bits: int, nanoseconds_per_tick: float) -> None:
        self._device = device
        self._valid_bits = valid_bits  # 0 if the queue has no timestamps
        self._seconds_per_tick = nanoseconds_per_tick * 1e-9
        self._queries: Handle = None
        self._pending: list[Timestamp] = []
        # The device's counter may wrap around, so the clock adds up its differences.
        self._last_tick: int | None = None
        self._elapsed_ticks = 0

    @property
    def full(self) -> bool:
        """Whether there is no room for two more."""
        return len(self._pending) + 2 > _CAPACITY

    def write(self, commands: Handle, on_collected: _Listener | None = None) -> Timestamp:
        if self._queries is None:
            info = api.new(
                "VkQueryPoolCreateInfo", queryType=api.VK_QUERY_TYPE_TIMESTAMP, queryCount=_CAPACITY
            )
            self._queries = api.create("vkCreateQueryPool", "VkQueryPool", self._device, info)
        query, timestamp = len(self._pending), Timestamp(time.perf_counter(), on_collected)
        if self._valid_bits:
            if not query:  # reset all at once, so that no reset is timed
                api.vkCmdResetQueryPool(commands, self._queries, 0, _CAPACITY)
            stage = api.VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT
            api.vkCmdWriteTimestamp2(commands, stage, self._queries, query)
        self._pending.append(timestamp)
        return timestamp

    def collect(self) -> None:
        """Fill in the pending timestamps, unless they are unavailable. The stream has finished."""
        pending, self._pending = self._pending, []
        if ticks := self._read(len(pending)):
            for timestamp, tick in zip(pending, ticks, strict=True):
                if self._last_tick is not None:
                    self._elapsed_ticks += (tick - self._last_tick) % (1 << self._valid_bits)
                self._last_tick = tick
                timestamp.seconds = self._elapsed_ticks * self._seconds_per_tick
            # No command runs before it is recorded, so the clocks are at least this far apart.
            offset = max(each.recorded_at - each.seconds for each in pending)
            for timestamp in pending:
                timestamp.host_seconds = timestamp.seconds + offset
        for timestamp in pending:
            if timestamp.on_collected:
                timestamp.on_collected(timestamp)

    def _read(self, count: int) -> list[int]:
        if not (count and self._valid_bits):
            return []
        ticks = api.ffi.new("uint64_t[]", count)
        flags = api.VK_QUERY_RESULT_64_BIT | api.VK_QUERY_RESULT_WAIT_BIT
        # pool, first query, query count, buffer bytes, buffer, stride, flags
        span = (self._queries, 0, count, 8 * count, ticks, 8, flags)
        is_ready = api.call("vkGetQueryPoolResults", self._device, *span) != api.VK_NOT_READY
        return list(ticks) if is_ready else []
