"""What each process of `python -m bench` does. Child processes cannot import `__main__.py`."""

import argparse
import traceback
from collections.abc import Iterator
from typing import Any

from bench import harness, libraries


def selected(options: argparse.Namespace) -> list[harness.Case]:
    return [
        case
        for case in harness.all_cases(options.size == "small")
        if not options.only
        or any(word.lower() in f"{case.family} {case.name}".lower() for word in options.only)
    ]


def check_and_time(options: argparse.Namespace, shard: int) -> Iterator[dict[str, Any]]:
    """A job for `take_turns`: check a share of the cases, and then time them."""
    cases = selected(options)[shard :: options.jobs]
    compilers = options.compilers and any(case.compiles for case in cases)
    installed, checked = libraries.installed(compilers=compilers), []
    for case in cases:
        try:
            checked.append((case, harness.check(case, installed, quick=options.quick)))
        except Exception:  # the other cases are still worth their time
            print(f"{case.name} failed:\n{traceback.format_exc()}", flush=True)
    yield {each.name: each.description for each in installed}
    for case, result in checked:
        yield harness.measure(case, installed, result)
