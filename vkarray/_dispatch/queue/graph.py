"""The waiting commands behind some values, parted into their structure and their inputs."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from vkarray._dispatch.queue.value import Use, Value

# A command: its plan, then for each argument its place among the inputs or, for a value that is
# waiting, the number of its row and an offset in bytes.
Row: TypeAlias = tuple[Any, ...]


class Graph:
    """`key` holds no addresses and no numbers' values, so that it can find a merged plan."""

    __slots__ = ("_numbers", "_rows", "inputs", "key", "uses", "values")

    def __init__(self, roots: Sequence[Value]) -> None:
        self.values: list[Value] = []  # each after those that it reads
        self.inputs: list[Any] = []  # stored tensors and numbers
        self.uses: dict[Use, int] = {}  # the place of each stored tensor among the inputs
        self._rows: list[Row] = []
        self._numbers: dict[Value, int] = {}
        numbers = tuple([self._visit(root) for root in roots])
        self.key = (tuple(self._rows), numbers)

    def _visit(self, value: Value) -> int:
        if value in self._numbers:
            return self._numbers[value]
        inputs = self.inputs
        row: list[Any] = [value.plan]
        for arg in value.args:
            place = len(inputs)
            if type(arg) is tuple:
                if arg[0].block is None:
                    row.append((self._visit(arg[0]), arg[1]))
                    continue
                place = self.uses.setdefault(arg, place)
            if place == len(inputs):
                inputs.append(arg)
            row.append(place)
        number = self._numbers[value] = len(self.values)
        self.values.append(value)
        self._rows.append(tuple(row))
        return number
