"""Runs jobs in separate processes, which prepare side by side and then take turns at the GPU."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

# A job's first item says that it has prepared. It computes the others in its turn.
Job: TypeAlias = Callable[[], Iterator[Any]]


def _run_job(job: Job, parent: Connection) -> None:
    items = job()
    parent.send(next(items))
    parent.recv()
    for item in items:
        parent.send(item)
    parent.close()  # the next job need not wait for this process to exit


def _receive(child: Connection, timeout: float | None) -> Iterator[Any]:
    """A child's items, until it ends, fails or falls silent."""
    with contextlib.suppress(EOFError):
        while child.poll(timeout):
            yield child.recv()


def take_turns(jobs: Iterable[Job], timeout: float | None = None) -> Iterator[tuple[Any, Any]]:
    """Yield each job's later items, each paired with its first.

    A job yields no more once it fails, or takes over `timeout` seconds for an item.
    """
    context, started = multiprocessing.get_context("spawn"), []
    for job in jobs:
        parent_end, child_end = context.Pipe()
        process = context.Process(target=_run_job, args=(job, child_end))
        process.start()
        child_end.close()
        started.append((process, parent_end))
    try:
        firsts = [next(_receive(child, timeout), None) for _, child in started]
        for (process, child), first in zip(started, firsts, strict=True):
            if first is not None:
                child.send("your turn")
                yield from ((first, item) for item in _receive(child, timeout))
            process.kill()
    finally:
        for process, _ in started:
            process.kill()
            process.join()
