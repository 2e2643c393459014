"""The steps of a plan. The scheduler takes `Store`, `Reduce` and `Launch`, and emits `Launch`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from vkarray._compiler.constants import Value
from vkarray._compiler.expression import Expression, has_error, nodes, operands_read
from vkarray._compiler.operands import Operand
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._runtime.device_errors import DeviceError


@dataclass(frozen=True)
class Reduction:
    """A generic GLSL file, such as those of shaders/reduce/, with its settings. It defines:

        State identity();
        State map(T value, T first, row_index_t index);  // `first` is the row's first element
        State combine(State a, State b);              // associative and commutative
        finish(State s);                              // returns the result

    A row is the set of elements that are reduced to one result, and `index` is the position of
    `value` in it. State is the accumulator. It is `T` unless it has several `fields`; then the file
    defines the struct, and a subgroup shuffle `from_lane` for it.
    """

    source: str
    cast: DType  # each element is first cast to this dtype
    accumulator: DType  # and then to this one, which is the file's `T`
    defines: Mapping[str, object] = field(default_factory=dict)
    # Push constants. The file sees each as a macro with its name in upper case.
    values: Mapping[str, Value] = field(default_factory=dict)
    # The number of a State's fields. None may be wider than `T` or `row_index_t`.
    fields: int = 1
    index_dtype: DType | None = None  # `row_index_t`, if `map` uses its index
    needs_first: bool = False  # whether `map` uses the row's first element
    state: DType | None = None  # the dtype of a one-field State, if it is not `T`
    device_error: DeviceError | None = None  # what the file's `report` raises

    @property
    def is_sum(self) -> bool:
        return self.source == "reduce/sum.glsl" and not self.defines["IS_MEAN"]

    @property
    def field_bytes(self) -> int:
        dtype = self.accumulator if self.state is None else self.state
        return max(4, dtype.itemsize, self.index_dtype.itemsize if self.index_dtype else 0)

    @property
    def state_bytes(self) -> int:
        return self.fields * self.field_bytes


@dataclass(eq=False, slots=True)
class Store:
    """`out[...] = value`, as if all of `value` were computed first. The two have one dtype."""

    out: Operand
    value: Expression
    # The indices of the graph nodes that it computes, for profiling labels.
    origins: frozenset[int] = frozenset()

    @property
    def shape(self) -> Shape:
        return self.out.shape


@dataclass(eq=False, slots=True)
class Reduce:
    """Reduce `axes` of `value` into `out`, a contiguous Buffer that has the other axes.

    `value` has the shape of `x`. The layout of `x` sets the order of the sums even after other
    expressions are inlined into `value`, so fusion does not change the result's bits.
    """

    out: Operand
    value: Expression
    x: Operand
    axes: Collection[int]
    reduction: Reduction
    origins: frozenset[int] = frozenset()

    @property
    def shape(self) -> Shape:
        return self.x.shape


@dataclass(eq=False, slots=True)
class Launch:
    """One shader, with the arguments of `Plan.launch`, which describes them."""

    shader: str
    groups: int
    threads: int
    reads: Mapping[str, Operand]
    writes: Mapping[str, Operand]
    values: Mapping[str, Value]
    defines: Mapping[str, object]
    generated: Mapping[str, str]
    per_operand: Mapping[str, Mapping[str, object]]
    strict: bool = False
    device_error: DeviceError | None = None
    cost: int | None = None
    epilogue_copies: int = 0
    max_index: int = 0  # the largest index, if it may exceed the size of every operand
    is_repeated: bool = False  # whether it is inside `Plan.repeated`
    origins: frozenset[int] = frozenset()


Step: TypeAlias = Store | Reduce | Launch


def inputs_of(step: Step) -> list[Operand]:
    return [*step.reads.values()] if isinstance(step, Launch) else operands_read(nodes(step.value))


def outputs_of(step: Step) -> list[Operand]:
    return [*step.writes.values()] if isinstance(step, Launch) else [step.out]


def may_raise(step: Step) -> bool:
    if isinstance(step, Reduce) and step.reduction.device_error:
        return True
    return (
        step.device_error is not None if isinstance(step, Launch) else has_error(nodes(step.value))
    )
