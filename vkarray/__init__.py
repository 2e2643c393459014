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
from vkarray._api.numpy.arrays import *
from vkarray._api.numpy.averages import *
from vkarray._api.numpy.bits import *
from vkarray._api.numpy.calculus import *
from vkarray._api.numpy.comparison import *
from vkarray._api.numpy.einsum import *
from vkarray._api.numpy.files import *
from vkarray._api.numpy.formatting import *
from vkarray._api.numpy.functional import *
from vkarray._api.numpy.grids import *
from vkarray._api.numpy.histograms import *
from vkarray._api.numpy.index_helpers import *
from vkarray._api.numpy.iteration import *
from vkarray._api.numpy.mathematical import *
from vkarray._api.numpy.matrices import *
from vkarray._api.numpy.names import *
from vkarray._api.numpy.nan_reductions import *
from vkarray._api.numpy.ordering import *
from vkarray._api.numpy.padding import *
from vkarray._api.numpy.polynomials import *
from vkarray._api.numpy.products import *
from vkarray._api.numpy.quantiles import *
from vkarray._api.numpy.queries import *
from vkarray._api.numpy.rearranging import *
from vkarray._api.numpy.running import *
from vkarray._api.numpy.selection import *
from vkarray._api.numpy.sets import *
from vkarray._api.numpy.signals import *
from vkarray._api.numpy.sources import *
from vkarray._api.numpy.stacking import *
from vkarray._api.numpy.ufuncs import *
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
else:  # which would let any name pass a type checker
    from vkarray._api.submodules import find as __getattr__  # noqa: F401
    from vkarray._api.submodules import names as __dir__  # noqa: F401
