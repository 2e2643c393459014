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
        numbers = tuple([self._numbers[x] if x in self._numbers else self._visit(x) for x in roots])
        self.key = (tuple(self._rows), numbers)

    def _visit(self, value: Value) -> int:
        inputs, numbers = self.inputs, self._numbers
        row: list[Any] = [value.plan]
        for arg in value.args:
            if type(arg) is not tuple:
                row.append(len(inputs))
                inputs.append(arg)
            elif arg[0].block is None:
                source = arg[0]
                row.append((numbers[source] if source in numbers else self._visit(source), arg[1]))
            else:
                if arg not in self.uses:
                    self.uses[arg] = len(inputs)
                    inputs.append(arg)
                row.append(self.uses[arg])
        number = numbers[value] = len(self.values)
        self.values.append(value)
        self._rows.append(tuple(row))
        return number
