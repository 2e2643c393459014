"""The memory pool, and the error for a tensor that does not fit."""

from vkarray._core.errors import OutOfMemoryError as OutOfMemoryError
from vkarray._cupy.memory import MemoryPool as MemoryPool
