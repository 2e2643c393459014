"""Redirects imports in the processes that a script starts through `multiprocessing`."""

import multiprocessing
import multiprocessing.spawn
from typing import Any

from vkarray._runner import imports


class _SetUpChild:
    """Unpickling this redirects imports. A child does so before it imports the script again."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        return _set_up_child, (self._folder,)


def _set_up_child(folder: str) -> None:
    imports.redirect(folder)
    redirect_in_children(folder, prefer_spawn=True)


def redirect_in_children(folder: str, *, prefer_spawn: bool) -> None:
    """Pass the redirection on to children.

    A device does not survive a fork. With `prefer_spawn`, children are therefore spawned unless the
    script asks for something else. That needs a script with a `__main__` guard.
    """
    prepare = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: (
        prepare(name) | {"vkarray": _SetUpChild(folder)}
    )
    if "forkserver" in multiprocessing.get_all_start_methods():
        # The server would otherwise import the script, without the redirection.
        multiprocessing.set_forkserver_preload([])
    if prefer_spawn:
        # `set_start_method` would make the script's own call of it fail.
        default: Any = multiprocessing.context._default_context
        default._default_context = multiprocessing.get_context("spawn")
