"""Fourier, cosine and sine transforms."""

import typing as _typing

from vkarray._scipy.fft.cosine import *
from vkarray._scipy.fft.fourier import *
from vkarray._scipy.fft.helpers import *
from vkarray._scipy.modules import module_getattr as _module_getattr

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__, reexported=["get_workers", "set_workers"])
