"""Runs the cases in each dtype and storage, and prints each family's outcome as it finishes."""

import contextlib
import time
from collections.abc import Iterator, Sequence

import numpy as np

import vkarray as vk
from vkarray._api.check import (
    array_cases,
    cosine_cases,
    distance_cases,
    filter_cases,
    linalg_cases,
    measure_cases,
    nn_cases,
    report,
    linalg_cases,
    nn_cases,
    report,
    solvers_cases,
    sparse_cases,
)
from vkarray._api.check.case import Case, Data, Family
from vkarray._core.dtypes import DType
from vkarray._runtime.device import default_device, narrow_dtype
from vkarray._storage.layout import place_cached

FAMILIES = {
    family.name: family
    for module in (
        array_cases,
        linalg_cases,
        nn_cases,
        cosine_cases,
        distance_cases,
        filter_cases,
        measure_cases,
        sparse_cases,
    )
    for module in (array_cases, linalg_cases, nn_cases, sparse_cases, solvers_cases)
    for family in module.FAMILIES
}
STORAGES = ("buffer", "texture3d", "texture2d")


def check(names: Sequence[str] = ()) -> bool:
    """Check these families, or all, and print the report. Returns whether everything passed."""
    if unknown := [name for name in names if name not in FAMILIES]:
        raise ValueError(f"check: {unknown[0]!r} is no family; choose from {', '.join(FAMILIES)}")
    remaining = list(dict.fromkeys(names or FAMILIES))
    report.write(report.header(default_device()) + "\n")
    total, runs, failures, start = len(remaining), 0, 0, time.monotonic()
    while remaining:
        run = _FamilyRun(FAMILIES[remaining[0]], total - len(remaining), total)
        run.run()
        report.write(run.summary())
        runs, failures = runs + run.count, failures + len(run.failures)
        if run.stopped_by:
            report.write(f"\n{run.stopped_by}, so these did not finish: {', '.join(remaining)}")
            break
        del remaining[0]
    status = "FAILED" if failures else "INCOMPLETE" if remaining else "PASSED"
    seconds = time.monotonic() - start
    report.write(
        f"\n{status}: {runs - failures} of {runs} cases agree with NumPy ({seconds:.0f} s)"
    )
    return status == "PASSED"


class _FamilyRun:
    """The cases of one family, which is number `position` of `total`."""

    def __init__(self, family: Family, position: int, total: int) -> None:
        self._family, self._position, self._total = family, position, total
        device = default_device()
        self._dtypes = [x for x in map(np.dtype, family.dtypes) if narrow_dtype(device, x) == x]
        self._label = ""  # of the case that is running
        self.count = 0
        self.failures: list[str] = []
        self.stopped_by = ""

    def run(self) -> None:
        try:
            for index, dtype in enumerate(self._dtypes):
                self._label = f"making the {dtype} cases"
                with self._recording_errors():
                    self._run_dtype(dtype, index)
        except vk.DeviceLostError as error:
            self._fail_with(error)
            self.stopped_by = "The device was lost"
        except KeyboardInterrupt:
            self.stopped_by = f"Interrupted at {self._label}"

    def summary(self) -> str:
        outcome = "FAILED" if self.failures else "stopped" if self.stopped_by else "ok"
        counts = f"{self.count - len(self.failures):>3} of {self.count:<3}"
        line = f"{self._family.name:<12} {outcome:<7} {counts} {' '.join(map(str, self._dtypes))}"
        return "\n".join([line, *self.failures])

    def _run_dtype(self, dtype: DType, index: int) -> None:
        cases = list(self._family.cases(Data(dtype)))
        for number, case in enumerate(cases):
            done = self._position + (index + number / len(cases)) / len(self._dtypes)
            self._label = f"NumPy's {case.name}, {dtype}"
            expected = case.expected()
            for storage in _distinct_storages(case):
                shapes = "".join(f" {x.shape}" for x in case.operands)
                self._label = f"{case.name}, {dtype}{shapes}, {storage}"
                report.show_progress(done / self._total, f"{self._family.name}: {self._label}")
                with self._recording_errors(), vk.default_storage(storage):
                    tensors = [vk.asarray(x) for x in case.operands]
                    self._record(case.mismatch(tensors, expected, dtype))

    @contextlib.contextmanager
    def _recording_errors(self) -> Iterator[None]:
        """Count an exception as a failure and go on, unless nothing can run any more."""
        try:
            yield
        except vk.DeviceLostError:
            raise
        except Exception as error:
            self._fail_with(error)

    def _fail_with(self, error: Exception) -> None:
        message = " ".join(report.without_paths(str(error)).split())
        self._record(f"{type(error).__name__}: {message[:500]}")

    def _record(self, problem: str | None) -> None:
        self.count += 1
        if problem:
            self.failures.append(f"  {self._label}\n    {problem}")


def _distinct_storages(case: Case) -> Iterator[str]:
    """The storages to run a case in, without those that would only fall back to an earlier one."""
    seen = set()
    for storage in STORAGES:
        placed = tuple(
            place_cached("check", default_device(), x.shape, x.dtype, storage).storage
            for x in case.operands
        )
        if placed not in seen or not case.operands:
            seen.add(placed)
            yield storage
