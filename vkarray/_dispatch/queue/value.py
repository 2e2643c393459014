"""The contents of a storage cell, as waiting commands see them."""

import itertools
import weakref
from typing import TYPE_CHECKING, Any, TypeAlias

from vkarray._runtime.block import Block
from vkarray._storage.cell import Cell
from vkarray._storage.layout import Layout

if TYPE_CHECKING:
    from vkarray._dispatch.sealed import SealedPlan

# A tensor among a command's arguments: its value, its offset in bytes, and its layout.
Use: TypeAlias = tuple["Value", int, Layout]

_NOTABLE_BYTES = 256 << 10

serials = itertools.count()


class Value:
    """Either stored in a `block`, or waiting for `plan` to run on `args`.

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
        "owner",
        "plan",
        "serial",
    )
    serial: int
    # The serials of every value that it is made from, and its own. After some of them have been
    # stored, it lists more than it needs to.
    members: set[int]
    block: Block | None
    # While it waits:
    plan: "SealedPlan"
    args: list[Any]  # a `Use` for each tensor
    cell: "weakref.ref[Cell] | None"
    evaluations: int  # by kernels that did not store it
    # Once it is stored:
    owner: Cell  # a cell that no tensor has, whose end returns the block
    orphans: "list[weakref.ref[Value]]"

    def hold(
        self, owner: Cell, orphans: "list[weakref.ref[Value]]", cell: Cell | None = None
    ) -> None:
        """Become stored, for a waiting `cell` too. No call lets Ctrl-C in between these lines."""
        self.owner, self.orphans, self.block = owner, orphans, owner.block
        if cell is not None:
            cell.block = owner.block
        self.members, self.args = {self.serial}, []

    def live_cell(self) -> Cell | None:
        return None if self.cell is None else self.cell()

    def abandon(self) -> None:
        """Called by the cell's finalizer. Only waiting commands can now keep the block in use."""
        if self.owner.block.bin.size >= _NOTABLE_BYTES:
            self.orphans.append(weakref.ref(self))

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
