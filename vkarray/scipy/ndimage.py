"""Filters, interpolation, morphology and measurements of images of any rank."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.ndimage.interpolation import *
from vkarray._scipy.ndimage.splines import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__)
