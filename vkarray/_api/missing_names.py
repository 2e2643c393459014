"""The error for a name that `vkarray` does not have, with a hint if another library has it."""

from typing import NoReturn

import numpy as np

_NO_GRADIENTS = "vkarray has no automatic differentiation"
# Names that users of CuPy, JAX and PyTorch may try.
_HINTS = {
    "asnumpy": "Use x.to_numpy(), or `import vkarray.cupy as cp` for CuPy's names",
    "cuda": "vkarray runs on Vulkan: see vk.devices() and vk.synchronize(). "
    "For CuPy's `cuda.Device`, `Event` and `Stream`, use `import vkarray.cupy as cp`",
    **dict.fromkeys(
        ("fuse", "get_array_module", "get_default_memory_pool", "is_available", "scatter_add"),
        "It is one of CuPy's names: use `import vkarray.cupy as cp`",
    ),
    **dict.fromkeys(
        ("ElementwiseKernel", "RawKernel", "RawModule", "ReductionKernel"),
        "Write the kernel in GLSL with vk.ops; see docs/porting.md",
    ),
    **dict.fromkeys(("autograd", "grad", "jacobian", "no_grad", "value_and_grad"), _NO_GRADIENTS),
    **dict.fromkeys(
        ("compile", "jit"), "Operators fuse by themselves; vk.capture replays a whole function"
    ),
    **dict.fromkeys(("device_put", "from_numpy", "tensor"), "Use vk.asarray"),
    "vmap": "Use broadcasting, or a leading batch axis",
    **{name: f"Use vkarray.scipy.{name}" for name in ("ndimage", "signal", "sparse", "spatial")},
}


def raise_missing_name(name: str) -> NoReturn:
    """Raise `AttributeError` for `vk.<name>`.

    NumPy's function is never returned instead: libraries test for a function with `hasattr`, and
    expect it to run on the device.
    """
    message = f"module 'vkarray' has no attribute {name!r}"
    if name in _HINTS:
        message += f". {_HINTS[name]}"
    elif name in np.__all__ and not name.startswith("_"):
        message += f". Use numpy.{name}, with numpy.asarray(x) for a host copy of a tensor"
    raise AttributeError(message, name=name)
