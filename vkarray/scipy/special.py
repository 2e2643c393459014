"""Special functions, with the names, dtypes and special values of SciPy's."""

import typing as _typing

from vkarray._scipy.modules import module_getattr as _module_getattr
from vkarray._scipy.special.exponentials import *
from vkarray._scipy.special.ufuncs import *

if not _typing.TYPE_CHECKING:
    __getattr__ = _module_getattr(__name__)
