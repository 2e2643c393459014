"""Lets a graph's executable skip its guards and its arithmetic while shapes and strides repeat.

Most lines of an executable depend only on shapes and strides, which many loops never change. Those
lines are "static". The others use an offset, a number or a memory. The function gets a second body
with only the others, which takes the static values from the last call that ran in full.
"""

import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from vkarray._compiler.trace import Trace

# With fewer, comparing the shapes would take as long as running the lines.
_MIN_STATIC_LINES = 8

# A guard, or an assignment to variables (v), temporaries (t) or packed constants (c).
_PURE_LINE = re.compile(r"(?:if not |((?:[vtc]\d+,? )+)= )(.*)")
# Everything that a line may read, but for the trace's constants and pure functions (g).
_INPUT = re.compile(r"arguments\[\d+\]|\b(?!(?:g\d+|if|else|not|and|return|None)\b)[A-Za-z_]\w*")


def reuse_static_values(trace: Trace, arguments: Sequence[Any]) -> None:
    """Rewrite a trace that ends with its `return`. `arguments` are those of the traced call."""
    positions = {f"arguments[{at}]": at for at, x in enumerate(arguments) if type(x) is tuple}
    static = set(positions)
    lines, dynamic_lines = trace.lines(), []
    static_inputs: set[str] = set()
    dynamic_inputs: set[str] = set()
    for line in lines:
        match = _PURE_LINE.fullmatch(line)
        if match and static.issuperset(inputs := _INPUT.findall(match[2])):
            static.update(_INPUT.findall(match[1] or ""))
            static_inputs.update(inputs)
        else:
            dynamic_lines.append(line)
            dynamic_inputs.update(_INPUT.findall(line))
    key_positions = sorted(positions[name] for name in static_inputs & positions.keys())
    if len(lines) - len(dynamic_lines) < _MIN_STATIC_LINES or not key_positions:
        return
    values = ", ".join(["key", *sorted(dynamic_inputs & static - positions.keys())])
    last_call = trace.name([(None,)])  # a list of one tuple: its key, and then its values
    trace.replace_lines(
        [
            f"key = {trace.name(itemgetter(*key_positions))}(arguments)",
            f"if key == {last_call}[0][0]:",
            f"    {values}, = {last_call}[0]",
            *(f"    {line}" for line in dynamic_lines),
            *lines[:-1],
            f"{last_call}[0] = {values},",
            lines[-1],
        ]
    )
