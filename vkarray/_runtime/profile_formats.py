"""A profile as a table of times by line, and as a trace for Perfetto."""

import linecache
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from vkarray._core.activity import Span
from vkarray._core.callers import Line

# The heading of each kind of cost, in the order of the columns.
_HEADINGS = {
    "device": "device",
    "compile": "compiles",
    "wait": "waits",
    "upload": "uploads",
    "download": "downloads",
    "host": "fall-backs",
}
_SOURCE_WIDTH = 60
# A kernel shorter than this takes less time on the device than its call takes in Python.
_SHORT_KERNEL_SECONDS = 20e-6
_SMALL_COPY_BYTES = 1024
_DEVICE_TRACK = 0


class Totals:
    """The costs of one line, by kind."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.counts: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self.fallback_names: set[str] = set()

    def add(self, kind: str, seconds: float, name: str = "", size: int = 0, count: int = 1) -> None:
        self.seconds[kind] += seconds
        self.counts[kind] += count
        self.bytes[kind] += size
        if kind == "host":
            self.fallback_names.add(name)

    def cell(self, kind: str) -> str:
        if not self.counts[kind]:
            return "-"
        size = f", {_size(self.bytes[kind])}" if kind in ("upload", "download") else ""
        return f"{duration(self.seconds[kind])} ({self.counts[kind]}{size})"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} us"


def _size(size: int) -> str:
    units = ("B", "kB", "MB", "GB", "TB")
    power = min((len(str(size)) - 1) // 3, len(units) - 1)
    return f"{size / 1000**power:.4g} {units[power]}"


def _place(line: Line) -> str:
    return f"{os.path.basename(line.file)}:{line.number}"


def table(lines: Mapping[Line, Totals], seconds: float, rows: int | None) -> str:
    """The `rows` costliest lines, their total, and advice. `seconds` is the profile's length."""
    if not lines:
        return f"Nothing ran on the device in {duration(seconds)}."
    ranked = sorted(lines.items(), key=lambda item: -sum(item[1].seconds.values()))
    total = Totals()
    for each in lines.values():
        for kind, count in each.counts.items():
            total.add(kind, each.seconds[kind], size=each.bytes[kind], count=count)
    cells = [["line", *_HEADINGS.values(), ""]]
    for line, each in ranked[:rows]:
        source = linecache.getline(*line).strip()[:_SOURCE_WIDTH]
        cells.append([_place(line), *map(each.cell, _HEADINGS), source])
    cells.append([f"all {len(lines)}", *map(total.cell, _HEADINGS), ""])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        [
            f"{duration(seconds)} in all. Times by line, with counts in brackets:",
            *("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells),
            f"Advice: {_advice(lines, total)}",
        ]
    )


def _advice(lines: Mapping[Line, Totals], total: Totals) -> str:
    """One sentence on the largest cost."""

    def cost(line: Line, kind: str) -> float:
        seconds = lines[line].seconds[kind]
        if kind == "wait":  # the time that the device was busy belongs to the kernels' own lines
            return seconds * max(1 - total.seconds["device"] / (total.seconds["wait"] or 1), 0)
        if kind == "device":
            return max(seconds, lines[line].counts[kind] * _SHORT_KERNEL_SECONDS)
        return seconds

    costs = [(line, kind) for line, each in lines.items() for kind in each.counts]
    line, kind = max(costs, key=lambda pair: cost(*pair))
    return f"{_place(line)} {_remedy(lines[line], kind)}"


def _remedy(line: Totals, kind: str) -> str:
    count = line.counts[kind]
    is_small = line.bytes[kind] < count * _SMALL_COPY_BYTES
    if kind == "host":
        names = ", ".join(sorted(line.fallback_names))
        return f"runs {names} on the host. Call it less often, or use functions that vkarray has."
    if kind == "compile":
        return "compiles kernels. They are cached on disk, so the next run starts sooner."
    if kind == "upload":
        return "copies host data to the device. Convert it once with asarray, or make it there."
    if kind == "download" and not is_small:
        return "copies tensors to the host. Reduce or slice them on the device first."
    if kind != "device":
        return (
            "waits for the device to read a value. Keep values as tensors, use where in place of "
            "if, or read them less often."
        )
    if line.seconds[kind] < count * _SHORT_KERNEL_SECONDS:
        return "launches small kernels. Work on whole arrays, or replay the step with vk.capture."
    return "keeps the device busy. If it computes in float64, float32 may be much faster."


def write_trace(path: str | os.PathLike[str], events: Iterable[Any], spans: Iterable[Span]) -> None:
    """Write Chrome's trace event format: a track for the device, and one for each thread."""
    import json

    slices = list(_slices(events, spans))
    origin = min((each["ts"] for each in slices), default=0)
    for each in slices:
        each["ts"] -= origin
    names = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
        for track in sorted({each["tid"] for each in slices})
        for name in ["device" if track == _DEVICE_TRACK else f"host thread {track}"]
    ]
    with open(os.fspath(path), "w", encoding="utf-8") as file:
        json.dump({"traceEvents": names + slices}, file)


def _slices(events: Iterable[Any], spans: Iterable[Span]) -> Iterator[dict[str, Any]]:
    def one(name: str, kind: str, track: int, period: Any, **args: object) -> dict[str, Any]:
        microseconds = {"ts": period.start * 1e6, "dur": period.seconds * 1e6}
        place = {"ph": "X", "pid": 1, "tid": track}
        return {"name": name, "cat": kind, **place, **microseconds, "args": args}

    for event in events:
        if not math.isnan(event.start + event.seconds):  # else it had no commands of its own
            lines = [*dict.fromkeys(map(str, event.lines))]
            yield one(event.op, "kernel", _DEVICE_TRACK, event, key=event.key, lines=lines)
    tracks: dict[int, int] = {}
    for span in spans:
        track = tracks.setdefault(span.thread, len(tracks) + 1)
        name = f"{span.kind} {span.name}".strip()
        yield one(name, span.kind, track, span, line=str(span.line), bytes=span.bytes)
