"""NumPy on any GPU: an eager array library on Vulkan."""

import typing as _typing

from vkarray import _kernels as _kernels
from vkarray._tensor.tensor import VkTensor as VkTensor

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    from vkarray import emath as emath
    from vkarray import fft as fft
    from vkarray import lib as lib
    from vkarray import linalg as linalg
    from vkarray import nn as nn
    from vkarray import ops as ops
    from vkarray import polynomial as polynomial
    from vkarray import random as random
    from vkarray import scipy as scipy
    from vkarray import special as special
    from vkarray import testing as testing
    from vkarray import typing as typing
    from vkarray._api.namespace import *
else:  # which would let any name pass a type checker
    from vkarray._api.lazy import find as __getattr__  # noqa: F401
    from vkarray._api.lazy import names as __dir__  # noqa: F401
