"""The built-in operators. Importing a family's module declares and registers it.

The families behind the ufuncs are imported with the package, and the rest at the table's first use.
"""

import importlib

from vkarray._dispatch.upward import Families
from vkarray._kernels import copying as copying
from vkarray._kernels.ufuncs import arithmetic as arithmetic
from vkarray._kernels.ufuncs import bitwise as bitwise
from vkarray._kernels.ufuncs import exponents as exponents
from vkarray._kernels.ufuncs import floating as floating
from vkarray._kernels.ufuncs import power as power
from vkarray._kernels.ufuncs import transcendental as transcendental


def _load() -> None:
    import pkgutil

    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)


Families.importer = _load
