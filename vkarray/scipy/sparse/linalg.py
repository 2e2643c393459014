"""Iterative solvers and eigensolvers, for sparse matrices and linear operators."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.sparse_linalg.conjugate_gradients import *
from vkarray._scipy.sparse_linalg.eigensolvers import *
from vkarray._scipy.sparse_linalg.gmres import *
from vkarray._scipy.sparse_linalg.lanczos import *
from vkarray._scipy.sparse_linalg.lsqr import *
from vkarray._scipy.sparse_linalg.minres import *
from vkarray._scipy.sparse_linalg.norms import *
from vkarray._scipy.sparse_linalg.operators import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__)
