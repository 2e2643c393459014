"""Solvers, factorisations, functions of matrices and special matrices."""

import typing as _typing

from vkarray._scipy.linalg.arguments import *
from vkarray._scipy.linalg.exponential import *
from vkarray._scipy.linalg.solvers import *
from vkarray._scipy.linalg.special_matrices import *
from vkarray._scipy.linalg.spectral import *
from vkarray._scipy.linalg.triangular import *
from vkarray._scipy.modules import module_getattr as _module_getattr

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__)
