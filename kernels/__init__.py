"""The built-in operators. Importing a family's module declares and registers it.

The families behind the ufuncs are imported with the package, and the rest at the table's first use.
"""

import importlib

from vkarray._dispatch.upward import Families
from vkarray._kernels import arithmetic as arithmetic
from vkarray._kernels import bitwise as bitwise
from vkarray._kernels import copying as copying
from vkarray._kernels import exponents as exponents
from vkarray._kernels import floating as floating
from vkarray._kernels import power as power
from vkarray._kernels import transcendental as transcendental


def _load() -> None:
    import pkgutil

    for family in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{family.name}")


Families.importer = _load
