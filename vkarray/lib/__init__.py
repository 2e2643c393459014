"""The public parts of `numpy.lib`."""

from numpy.lib import NumpyVersion

from vkarray import emath as scimath
from vkarray.lib import npyio, stride_tricks

__all__ = ["NumpyVersion", "npyio", "scimath", "stride_tricks"]
