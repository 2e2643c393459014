"""NumPy on any GPU: an eager array library on Vulkan."""

import typing as _typing

from vkarray import _kernels as _kernels
from vkarray._api.arithmetic import *
from vkarray._api.bitwise import *
from vkarray._api.capture import *
from vkarray._api.constants import *
from vkarray._api.creation import *
from vkarray._api.data_types import *
from vkarray._api.floating import *
from vkarray._api.indexing import *
from vkarray._api.inspection import *
from vkarray._api.joining import *
from vkarray._api.linear_algebra import *
from vkarray._api.manipulation import *
from vkarray._api.runtime import *
from vkarray._api.searching import *
from vkarray._api.sets import *
from vkarray._api.sorting import *
from vkarray._api.statistical import *
from vkarray._api.transcendental import *
from vkarray._api.utility import *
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
    from vkarray import special as special
    from vkarray import testing as testing
    from vkarray import typing as typing
    from vkarray._api.numpy.namespace import *
else:  # which would let any name pass a type checker
    from vkarray._api.lazy import find as __getattr__  # noqa: F401
    from vkarray._api.lazy import names as __dir__  # noqa: F401
