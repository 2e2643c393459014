"""Distances between all pairs of points."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.spatial.distance import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__)
