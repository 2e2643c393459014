"""Distances between points."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr

if _typing.TYPE_CHECKING:
    from vkarray.scipy.spatial import distance as distance
else:
    __getattr__ = _module_getattr(__name__, submodules=["distance"])
