"""Finding the Vulkan loader, which on macOS seldom lies where the system looks."""

import contextlib
import os
import sys
from typing import Any

from vkarray._runtime import software

_NAMES = {"darwin": ("libvulkan.1.dylib", "libMoltenVK.dylib"), "win32": ("vulkan-1.dll",)}
# Those of the Vulkan SDK's installer, Homebrew and MacPorts.
_MACOS_FOLDERS = ("/usr/local/lib", "/opt/homebrew/lib", "/opt/local/lib")


def candidates(platform: str) -> list[str]:
    """Files to try if the system finds no loader. MoltenVK also works without one, so is last."""
    roots = filter(None, (os.environ.get("VULKAN_SDK"), sys.prefix))
    below = ("Library", "bin") if platform == "win32" else ("lib",)
    folders = [os.path.join(root, *below) for root in roots]
    folders += _MACOS_FOLDERS if platform == "darwin" else ()
    names = _NAMES.get(platform, ("libvulkan.so.1",))
    return [os.path.join(folder, name) for name in names for folder in folders]


def load(platform: str = sys.platform) -> tuple[Any, Any] | None:
    """The `vulkan` package's cffi `ffi` and the loader's `lib`, if there is a loader."""
    if platform == "darwin":
        # By default MoltenVK lets Metal assume that no value is NaN or infinite.
        os.environ.setdefault("MVK_CONFIG_FAST_MATH_ENABLED", "0")
    installed = software.preload()
    try:
        import vulkan
    except OSError:
        # The package gives up at the loader, after it has imported its C declarations.
        ffi = getattr(sys.modules.get("vulkan._vulkancache"), "ffi", None)
    else:
        # Not every system takes a loaded library for the bare name that the package asks for.
        return vulkan.ffi, vulkan.ffi.dlopen(installed) if installed else vulkan.lib
    for path in [installed] if installed else candidates(platform):
        if ffi:
            with contextlib.suppress(OSError):
                return ffi, ffi.dlopen(path)
    return None
