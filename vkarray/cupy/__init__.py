"""All of vkarray, plus CuPy's Python-level names: `import vkarray.cupy as cp`."""

import typing as _typing

import vkarray as _vk
from vkarray._cupy.arrays import *
from vkarray._cupy.devices import is_available as is_available
from vkarray._cupy.kernels import *
from vkarray._cupy.memory import get_default_memory_pool as get_default_memory_pool
from vkarray._cupy.memory import get_default_pinned_memory_pool as get_default_pinned_memory_pool
from vkarray.cupy import cuda as cuda
from vkarray.cupy import random as random

if _typing.TYPE_CHECKING:
    from vkarray import *  # type: ignore[assignment, no-redef]
else:

    def __getattr__(name):
        """vkarray's own name."""
        if name == "__all__":
            return sorted({*_vk.__all__, *(each for each in globals() if each[0] != "_")})
        if name.startswith("_") and name not in ("__version__", "__array_api_version__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_vk, name)
