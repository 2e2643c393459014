"""Redirects the `import` statements of a script and of the modules beside it.

`sys.modules` is left alone, so installed packages keep the real NumPy and SciPy.
"""

import builtins
import functools
import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from vkarray._core.callers import is_installed, package_of
from vkarray._runner import facades, host_calls


def redirect(folder: str) -> None:
    """Code in files under `folder` now gets our modules when it imports `facades.ROOTS`."""
    real_import = builtins.__import__
    standard_library = Path(sysconfig.get_path("stdlib")).resolve()

    @functools.cache
    def is_users_file(file: str) -> bool:
        # Either form may be the one under the folder, if there are symbolic links.
        paths = Path(os.path.abspath(file)), Path(file).resolve()
        below = [str(path.relative_to(folder)) for path in paths if path.is_relative_to(folder)]
        in_standard_library = paths[1].is_relative_to(standard_library) and not is_installed(file)
        return bool(below) and not is_installed(below[0]) and not in_standard_library

    def is_users_statement(namespace: Mapping[str, Any] | None, fromlist: object) -> bool:
        # C code, such as pickle's, imports with the user's globals too, but passes a list.
        if not namespace or isinstance(fromlist, list):
            return False
        file = namespace.get("__file__")
        is_ours = package_of(sys._getframe(2)) == "vkarray"  # a checkout may be in the folder
        return isinstance(file, str) and not is_ours and is_users_file(file)

    def redirected_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        try:
            root = name.partition(".")[0]
            is_special = root in facades.ROOTS or root == "pandas"
            if level or not is_special or not is_users_statement(globals, fromlist):
                return real_import(name, globals, locals, fromlist, level)
            if root == "pandas":
                _let_pandas_take_tensors(real_import(root))
                return real_import(name, globals, locals, fromlist, level)
            module = facades.find(name)
            return module if fromlist else facades.find(root)
        except BaseException as error:
            # Leave the runner's frames out of the script's tracebacks.
            traceback = error.__traceback__
            while traceback and traceback.tb_frame.f_globals.get("__package__") == __package__:
                traceback = traceback.tb_next
            error.__traceback__ = traceback
            raise

    builtins.__import__ = redirected_import


@functools.cache
def _let_pandas_take_tensors(pandas: ModuleType) -> None:
    """pandas would take a tensor for a list of labels, even if it is a mask."""
    indexers = [type(getattr(pandas.Series(), name)) for name in ("loc", "iloc", "at", "iat")]
    classes = [pandas.DataFrame, pandas.Series, *indexers]
    host_calls.give_host_copies(classes, ("__getitem__", "__setitem__"))
