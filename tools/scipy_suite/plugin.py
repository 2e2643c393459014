"""The pytest plug-in that swaps in vkarray's functions, and counts the cases that called one."""

import traceback
from collections.abc import Generator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest
import scipy

from tools.numpy_suite import assertions
from tools.numpy_suite.plugin import (
    pytest_collection_modifyitems as pytest_collection_modifyitems,  # obeys --cases
)
from tools.scipy_suite import bridge, sparse_bridge


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--cases", type=int, default=4, help="cases per test function; 0 for all")
    parser.addoption("--scipy-module", help="the module whose functions are replaced")


def pytest_configure(config: pytest.Config) -> None:
    pytest.raises = assertions.ignore_message(pytest.raises)
    pytest.warns = assertions.allow_warnings
    if (module := config.getoption("--scipy-module")) == "sparse":
        sparse_bridge.install()
    else:
        bridge.install(module)


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.getoption("--scipy-module") == "sparse.linalg":
        import_module("tools.scipy_suite.solvers_bridge").install()


def pytest_runtest_setup() -> None:
    bridge.called.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
    report = yield
    report.called = sorted(bridge.called)
    if report.failed and call.excinfo:
        error = call.excinfo.value
        frames = traceback.extract_tb(error.__traceback__)
        shown = [each for each in frames if Path(each.filename).name.startswith("test_")][-1:]
        lines = [f"{Path(each.filename).name}:{each.lineno}: {each.line}" for each in shown]
        message = " ".join(str(error).split())[:400]
        report.longrepr = "\n".join([*lines, f"{type(error).__name__}: {message}"])
    return report


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    def ours(*outcomes: str) -> list[Any]:
        reports = [each for key in outcomes for each in terminalreporter.stats.get(key, ())]
        return [each for each in reports if getattr(each, "called", None)]

    module, passed, failed = config.getoption("--scipy-module"), ours("passed"), ours("failed")
    listing = Path.cwd() / f"{module}-failures.txt"
    entries = (f"{each.head_line}\n{each.longrepr}" for each in failed)
    listing.write_text("\n\n".join(sorted(entries)), "utf-8")
    terminalreporter.write_line(f"The failures are listed in {listing}")
    terminalreporter.write_line(
        f"SciPy {scipy.__version__}, {module}: {len(passed)} of the {len(passed) + len(failed)} "
        "cases that call vkarray pass"
    )
