"""Runs an iterative method's vector work some steps ahead of the code that decides when to stop.

The vector work never waits for the device. It yields reports: something for the deciding code to
keep, such as the iterate, and the scalars that it needs as numbers. Those are read for many steps
at once. No step overwrites an earlier iterate, so the result is the same as with a read each step.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

import vkarray as vk
from vkarray._scipy.sparse_linalg.operators import LinearOperator
from vkarray._tensor.tensor import VkTensor

S = TypeVar("S")
T = TypeVar("T")
Reports: TypeAlias = Iterator[tuple[T, Sequence[VkTensor]]]
# One step of a method: it yields its reports, and returns the next state.
Step: TypeAlias = Generator[tuple[T, Sequence[VkTensor]], None, S]
# Reports whose scalars have been read.
Readings: TypeAlias = Iterator[tuple[T, list[Any]]]
# Each kept value with the place of its scalars, and the tensor that holds all of those.
_Log: TypeAlias = tuple[list[tuple[T, int, int]], VkTensor]

# A read idles the device for about as long as a step on a million unknowns takes.
_MIN_STEPS_AHEAD, _MAX_STEPS_AHEAD = 4, 32
# Each step ahead keeps a vector alive. Steps on larger vectors take so long that a read is cheap.
_MAX_BYTES_AHEAD = 256 << 20
# A step's Python takes longer than its kernels, so blocks of this many steps are captured.
_BLOCK = 8
# Recording a block pays off only if it is replayed, so a short iteration runs without.
_STEPS_BEFORE_CAPTURE = 16


def steps_ahead(like: VkTensor, *operators: LinearOperator | None, watched: bool = False) -> int:
    """How far a method may run ahead. The user's code sees only the calls that SciPy would make."""
    if watched or not all(x is None or x._is_pure for x in operators):
        return 1
    return max(1, min(_MAX_STEPS_AHEAD, _MAX_BYTES_AHEAD // max(like.nbytes, 1)))


def _between_reads(done: int, limit: int) -> int:
    """It grows with the steps `done`, so that those that run in vain are a small share."""
    return min(limit, max(_MIN_STEPS_AHEAD, done // 2))


def _log(reports: Iterable[tuple[T, Sequence[VkTensor]]], like: VkTensor, size: int) -> _Log[T]:
    """Run the reports' work, and gather their scalars in a tensor of `size` elements."""
    scalars = vk.empty(size, like.dtype, device=like.device, storage="buffer")
    places, end = [], 0
    for kept, tensors in reports:
        start = end
        for x in tensors:
            scalars[slice(end, end + x.size) if x.ndim else end] = x
            end += x.size
        places.append((kept, start, end))
        vk.flush()  # every step is then the same graph, which is compiled once
    return places, scalars


def _read(log: _Log[T]) -> Readings[T]:
    places, scalars = log
    numbers = scalars.tolist()
    return ((kept, numbers[start:end]) for kept, start, end in places)


def read_ahead(reports: Reports[T], like: VkTensor, limit: int, width: int = 1) -> Readings[T]:
    """Read up to `limit` reports at once. Each has at most `width` numbers, of `like`'s dtype."""
    done = 0
    while True:
        log = _log(itertools.islice(reports, _between_reads(done, limit)), like, limit * width)
        if not log[0]:
            return
        yield from _read(log)
        done += len(log[0])


def _repeat(step: Callable[[S], Step[T, S]], states: list[S], count: int) -> Reports[T]:
    """Take `count` steps. `states` holds the latest state."""
    for _ in range(count):
        states[0] = yield from step(states[0])


def _block(
    step: Callable[[S], Step[T, S]], like: VkTensor, width: int, state: S, count: int
) -> tuple[S, _Log[T]]:
    states = [state]
    log = _log(_repeat(step, states, count), like, count * width)
    return states[0], log


class Recurrence(Generic[S, T]):
    """Repeats `step`, whose reports have at most `width` numbers in all.

    A state is made of tensors, numbers and tuples. `limit` comes from `steps_ahead`.
    """

    def __init__(
        self, step: Callable[[S], Step[T, S]], like: VkTensor, limit: int, width: int
    ) -> None:
        self._step, self._like, self._limit, self._width = step, like, limit, width
        self._captured = vk.capture(partial(_block, step, like, width))
        self._reports_read = 0

    def run(self, state: S, steps: range) -> Readings[T]:
        """The readings of `steps`, from `state`. Blocks end at multiples of their length."""
        states, position = [state], steps.start
        plain = 0 if self._reports_read >= _STEPS_BEFORE_CAPTURE else _STEPS_BEFORE_CAPTURE
        if self._limit < _BLOCK or (plain and len(steps) < plain + _BLOCK):
            plain = len(steps)
        reports = _repeat(self._step, states, plain)
        for reading in read_ahead(reports, self._like, self._limit, self._width):
            self._reports_read += 1
            yield reading
        position += plain
        while position < steps.stop:
            logs, goal = [], min(position + _between_reads(position, self._limit), steps.stop)
            while position < goal:
                count = min(_BLOCK - position % _BLOCK, steps.stop - position)
                states[0], log = self._captured(states[0], count)
                logs.append(log)
                position += count
            for log in logs:
                yield from _read(log)
