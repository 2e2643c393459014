"""Runs a script as `python SCRIPT` would, with its imports redirected."""

import builtins
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from vkarray._api.runtime import synchronize
from vkarray._runner import imports, processes
from vkarray._runtime.profiling import process_profile

_own_main = sys.modules["__main__"]  # stays alive while the script has its name


def run(argv: Sequence[str], *, report: bool) -> None:
    """Run the script `argv[0]`. Its exceptions propagate, so Python sets the exit status."""
    path = os.path.abspath(argv[0])
    loader = SourceFileLoader("__main__", path)
    try:
        source = loader.get_data(path)
    except OSError as error:
        print(f"vkarray: can't open file {path!r}: {error.strerror}", file=sys.stderr)
        sys.exit(2)

    folder = os.path.dirname(os.path.realpath(path))
    sys.argv[:] = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    imports.redirect(folder)
    processes.redirect_in_children(folder, prefer_spawn=b"__main__" in source)

    try:
        with _reported() if report else contextlib.nullcontext():
            exec(compile(source, path, "exec", dont_inherit=True), vars(main))
            synchronize()  # NumPy would have raised a bad index even if nothing read its result
    except BaseException:
        _hide_own_frames(main)
        raise


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    profile = None
    try:
        with process_profile() as profile:
            yield
    finally:
        with contextlib.suppress(ValueError):  # the script may have closed it
            sys.stdout.flush()
        print(f"\nvkarray: {profile}", file=sys.stderr)


def _hide_own_frames(main: ModuleType) -> None:
    """Make the traceback of the exception that is ending the program start in the script."""
    hook = sys.excepthook

    def print_from_script(
        kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        while traceback and traceback.tb_frame.f_globals is not vars(main):
            traceback = traceback.tb_next
        hook(kind, error.with_traceback(traceback), traceback)

    sys.excepthook = print_from_script
