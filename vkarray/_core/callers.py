"""Finds the user's own line, for warnings and profiles that arise deep inside a call."""

import functools
import sys
from types import FrameType
from typing import NamedTuple

# A call can pass through these on its way from the user's line, as `np.sum` and `copy.copy` do.
_LIBRARIES = {"vkarray", "numpy", *sys.stdlib_module_names}


class Line(NamedTuple):
    """A line of source code."""

    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


def user_line() -> Line:
    """The line that the nearest frame in the user's code is running."""
    frame, _ = _user_frame(sys._getframe(1))
    return Line(frame.f_code.co_filename, frame.f_lineno or 0)


def user_stacklevel() -> int:
    """The `stacklevel`, for this function's caller, of the nearest frame in the user's code."""
    return _user_frame(sys._getframe(1))[1]


def package_of(frame: FrameType) -> str:
    """The top-level package whose code a frame runs."""
    if frame.f_code.co_filename.startswith("<vkarray"):  # generated code
        return "vkarray"
    return str(frame.f_globals.get("__name__")).partition(".")[0]


@functools.lru_cache(maxsize=4096)
def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def _user_frame(frame: FrameType) -> tuple[FrameType, int]:
    """The nearest frame outside installed packages, and its distance, counted from 1.

    If the whole program is installed, it is the nearest one outside `_LIBRARIES`.
    """
    nearest_installed, level = None, 1
    while True:
        if package_of(frame) not in _LIBRARIES:
            if not is_installed(frame.f_code.co_filename):
                # The outermost frame may be only the script that starts an installed program.
                is_launcher = nearest_installed and not frame.f_back and _is_entry_point(frame)
                return (is_launcher and nearest_installed) or (frame, level)
            nearest_installed = nearest_installed or (frame, level)
        if not frame.f_back:
            return nearest_installed or (frame, level)
        frame, level = frame.f_back, level + 1


def _is_entry_point(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(sys.prefix)
