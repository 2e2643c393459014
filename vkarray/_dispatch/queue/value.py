"""The contents of a storage cell, as waiting commands see them."""

import itertools
import weakref
from typing import TYPE_CHECKING, Any, TypeAlias

from vkarray._runtime.block import Block
from vkarray._storage.cell import Cell
from vkarray._storage.layout import Layout

if TYPE_CHECKING:
    from vkarray._dispatch.plan import Plan

# A tensor among a command's arguments: its value, its offset in bytes, and its layout.
Use: TypeAlias = tuple["Value", int, Layout]

_serials = itertools.count()
_NO_CELL: "weakref.ref[Cell]" = weakref.ref(Cell())


class Value:
    """Either stored, in a `block` that it owns, or waiting for `plan` to run on `args`.

    A cell keeps its value alive, and so does each command that reads it. The value knows its cell
    only weakly: once no tensor refers to it, nothing asks for it to be stored.
    """

    __slots__ = (
        "__weakref__",
        "args",
        "block",
        "cell",
        "evaluations",
        "members",
        "orphans",
        "plan",
        "serial",
    )
    plan: "Plan"

    def __init__(self, block: Block | None, orphans: "list[weakref.ref[Value]]") -> None:
        self.block = block
        self.orphans = orphans
        self.serial = next(_serials)
        self.cell = _NO_CELL
        self.args: list[Any] = []  # a `Use` for each tensor
        # The serials of every value that it is made from, and its own. After some of them have
        # been stored, it lists more than it needs to.
        self.members = {self.serial}
        self.evaluations = 0  # by kernels that did not store it

    def __del__(self) -> None:
        block = getattr(self, "block", None)
        if block is not None:
            block.bin.free.append(block)

    def abandon(self) -> None:
        """Called by the cell's finalizer. Only waiting commands can now keep the block in use."""
        if self.block is not None and self.block.bin.size >= 1 << 20:
            self.orphans.append(weakref.ref(self))

    def detach(self) -> None:
        self.cell = _NO_CELL

    def sources(self) -> list["Value"]:
        return [arg[0] for arg in self.args if type(arg) is tuple]


class Slot:
    """What a launch needs of a tensor."""

    __slots__ = ("_cell", "_offset")

    def __init__(self, holder: Any, offset: int) -> None:
        self._cell = holder
        self._offset = offset


def slots_of(args: list[Any]) -> list[Any]:
    return [Slot(arg[0], arg[1]) if type(arg) is tuple else arg for arg in args]
