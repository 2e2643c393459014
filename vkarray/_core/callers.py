"""Finds the user's own line, for warnings that arise deep inside a call."""

import sys
from types import FrameType

# A call can pass through these on its way from the user's line, as `np.sum` and `copy.copy` do.
_LIBRARIES = {"vkarray", "numpy", *sys.stdlib_module_names}


def user_stacklevel() -> int:
    """The `stacklevel`, for this function's caller, of the nearest frame in the user's code."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and _is_library(frame):
        frame, level = frame.f_back, level + 1
    return level


def _is_library(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in _LIBRARIES or frame.f_code.co_filename.startswith("<vkarray")
