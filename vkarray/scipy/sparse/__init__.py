"""Sparse matrices, in the formats CSR, CSC and COO."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.sparse.arithmetic import *
from vkarray._scipy.sparse.construction import *
from vkarray._scipy.sparse.formats import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__, submodules=["linalg"])
