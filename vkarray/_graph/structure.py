"""Graph structures, interned in a trie with one node for each call.

Appending a call takes one step down the trie. A flush then finds its compiled executables at the
current node, without walking or hashing the graph.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from vkarray._compiler.plan import Plan
from vkarray._graph.tensors import TensorType
from vkarray._storage.kinds import Storage

# A loop with no host read must be split into graphs, at the same points in each iteration so that
# their structures repeat. There are three rules.
# End a graph after an assignment to a view, once it has this many nodes.
_MIN_LENGTH_AT_ASSIGNMENT = 24
# End it after a whole number of periods, once it has this many nodes and repeats itself.
_MIN_LENGTH_AT_PERIOD = 128
# Otherwise end it at this length.
MAX_LENGTH = 1024
# A period is accepted once this many nodes have repeated. The search skips the first nodes, which
# may be the loop's prologue.
_MIN_REPEATED_NODES = 64
_PROLOGUE_NODES = 32
MAX_STRUCTURES = 1 << 15


class Operation(Protocol):
    """A lazy operator with the types of its arguments. It holds no sizes."""

    name: str
    key: Storage  # the dispatch key of its kernel
    # For each argument: a tensor's `TensorType`, a name for a size or a tuple of sizes, or a
    # number's type.
    argument_types: Sequence[Any]
    argument_count: int  # its entries in `Graph.arguments`: three per tensor, one otherwise
    tensor_count: int
    result_type: TensorType | None  # `None` if the call has `out=`
    out_type: TensorType | None  # the type of `out`, which is its last tensor
    writes_view: bool  # whether `out` is a view, as in `x[1:] = y`
    reads_element: bool  # whether it copies one element of a buffer, as `x[3]` does
    may_raise: bool  # whether its kernel may report a device-side error

    def add_to(
        self, plan: Plan, args: Sequence[Any], argument_index: int, result_slot: int
    ) -> None:
        """Add its steps to a plan. `args` has an `Operand` for each tensor and symbols for sizes.

        Its entries in `Graph.arguments` start at `argument_index`.
        """


def key_of(operation: Operation, slots: Sequence[int], next_slot: int) -> tuple[Any, ...]:
    """A node's key in `Structure.children`. `Graph.append` builds the same key inline."""
    first, second, *others = slots if len(slots) > 1 else [slots[0] if slots else -1] * 2
    return operation, first, second, tuple(others), next_slot


class Structure:
    """A graph without its sizes, addresses and numbers: its last node and its `parent` prefix.

    Slots number the memories that a graph uses, in order of first use. The last node reads `slots`
    and writes `written_slot`, and its entries in `Graph.arguments` start at `first_argument`.
    `length` counts the nodes. If `is_full`, the graph is flushed before the next node; if
    `wants_flush`, before the next node that has a result.

    `slot_count` counts the slots. `successor` is the child that was appended last, of those whose
    operands all have slots already. The root has none, so a first node takes the device's lock.
    """

    __slots__ = (
        "children", "first_argument", "hits", "is_full", "key", "last_use", "length", "may_raise",
        "operation", "parent", "repeated_nodes", "slot_count", "slots", "successor", "variants",
        "wants_flush", "written_mask", "written_slot",
    )  # fmt: skip

    def __init__(self, parent: Any = None, key: Any = None) -> None:
        """`key` comes from `key_of`. The root has neither a parent nor a key."""
        self.parent: Structure = parent
        self.key = key
        self.children: dict[Any, Structure] = {}
        self.variants: list[Callable[..., Any]] = []  # executables, most recently used first
        self.hits = 0  # flushes since the last compile that matched no variant
        self.last_use = 0  # an LRU timestamp: `Graph.first_slot` at its last flush
        self.successor = _NO_SUCCESSOR
        self.length = self.first_argument = self.written_slot = self.slot_count = 0
        self.written_mask = 0  # bit n is set if any node writes slot n
        self.repeated_nodes = 0  # see `Structures._match_length`
        self.may_raise = self.wants_flush = self.is_full = False
        if parent is not None:
            operation, first, second, others, next_slot = key
            self.operation: Operation = operation
            self.slots: tuple[int, ...] = (first, second, *others)[: operation.tensor_count]
            self.written_slot = next_slot if operation.result_type else self.slots[-1]
            self.slot_count = next_slot + bool(operation.result_type)
            self.length = parent.length + 1
            self.first_argument = parent.first_argument + (
                parent.operation.argument_count if parent.length else 0
            )
            self.written_mask = parent.written_mask | 1 << self.written_slot
            self.may_raise = parent.may_raise or self.operation.may_raise

    def nodes(self) -> list["Structure"]:
        """One structure for each node, from the first."""
        nodes, each = [], self
        while each.length:
            nodes.append(each)
            each = each.parent
        return nodes[::-1]

    def end_after_first_statement(self) -> bool:
        """Make later graphs end at the first assignment to a view, if that shortens this one."""
        for node, following in itertools.pairwise(self.nodes()):
            if node.operation.writes_view and following.operation.result_type:
                was_set, node.wants_flush, node.successor = node.wants_flush, True, _NO_SUCCESSOR
                return not was_set
        return False


_NO_SUCCESSOR: Structure = object.__new__(Structure)
_NO_SUCCESSOR.operation = None  # type: ignore[assignment]


class Structures:
    """The trie of one device's structures, with least-recently-used eviction."""

    def __init__(self) -> None:
        self.root = Structure()
        self.count = 0
        self._path: list[Structure] = []  # the path from the root to the newest structure

    def extend(self, parent: Structure, key: Any) -> Structure:
        """Add a child to the trie, and decide whether a graph should end there."""
        child = Structure(parent, key)
        if child.length > _PROLOGUE_NODES + 1:
            if not self._path or self._path[-1] is not parent:
                self._path = parent.nodes()
            child.repeated_nodes = self._match_length(parent.repeated_nodes, child.operation)
            self._path.append(child)
        period = child.length - _PROLOGUE_NODES - child.repeated_nodes
        repeats = child.repeated_nodes >= _MIN_REPEATED_NODES and child.length % period == 0
        child.is_full = child.length >= MAX_LENGTH or (
            repeats and child.length >= _MIN_LENGTH_AT_PERIOD
        )
        ends_statement = child.operation.writes_view and child.length >= _MIN_LENGTH_AT_ASSIGNMENT
        child.wants_flush = child.is_full or ends_statement
        self.count += 1
        parent.children[key] = child
        return child

    def _match_length(self, count: int, operation: Operation) -> int:
        """One step of the Knuth-Morris-Pratt prefix function, which finds a loop's period.

        Returns how many of the last nodes, with `operation`, match the first ones after the
        prologue. `count` is that number before `operation`.
        """
        path = self._path
        while count and path[_PROLOGUE_NODES + count].operation is not operation:
            count = path[_PROLOGUE_NODES + count - 1].repeated_nodes
        return count + (path[_PROLOGUE_NODES + count].operation is operation)

    def trim(self) -> None:
        """Evict the least recently used half. Call only when the graph is empty."""
        structures = [*self.root.children.values()]
        for each in structures:
            structures += each.children.values()
        for each in reversed(structures):
            each.parent.last_use = max(each.parent.last_use, each.last_use)
        # The sort is stable, so a structure comes after its parent.
        structures.sort(key=lambda each: -each.last_use)
        for each in structures[MAX_STRUCTURES // 2 :]:
            del each.parent.children[each.key]
            each.variants, each.parent.successor = [], _NO_SUCCESSOR
        self.count, self._path = min(len(structures), MAX_STRUCTURES // 2), []

    def clear(self) -> None:
        """Call when the graph is empty."""
        self.root.children.clear()
        self.count, self._path = 0, []
