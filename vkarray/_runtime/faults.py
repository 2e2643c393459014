"""Errors that only a kernel can find, such as an index out of range. The next host read raises."""

import struct
import threading
from dataclasses import dataclass

from vkarray._runtime.heap import Heap

# Written by `report` in shaders/core/fault.glsl: code, padding, value, bound.
_RECORD = struct.Struct("<I4xqq")


@dataclass(frozen=True)
class Fault:
    """`message` may use `{value}` and `{bound}`. It holds no sizes, so that faults stay few."""

    kind: type[Exception]
    message: str
    unsigned_bits: int = 0  # the width of a value that is unsigned, since all are logged as signed


class FaultLog:
    """Host memory where the first kernel to find a fault leaves it."""

    def __init__(self, heap: Heap) -> None:
        self._record = heap.buffer(_RECORD.size, host=True)
        self._record.mapped[:] = bytes(_RECORD.size)
        self._codes: dict[Fault, int] = {}
        self._lock = threading.Lock()
        self.address = self._record.address

    def code(self, fault: Fault) -> int:
        with self._lock:
            return self._codes.setdefault(fault, len(self._codes) + 1)

    def raise_any(self) -> None:
        """Raise the fault, once. The stream must have finished."""
        code, value, bound = _RECORD.unpack(self._record.mapped)
        if code:
            self._record.mapped[:] = bytes(_RECORD.size)
            fault = list(self._codes)[code - 1]
            if fault.unsigned_bits:
                value %= 1 << fault.unsigned_bits
            raise fault.kind(fault.message.format(value=value, bound=bound))
