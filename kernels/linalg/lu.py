"""Blocked LU factorisation with partial pivoting, on column-major scratch matrices.

The right-hand sides are appended as extra columns, so they are swapped and eliminated along with
the matrix. One workgroup factors each narrow panel, and matrix products do the rest.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div, ceil_pow2, floor_pow2
from vkarray._kernels.elementwise import Literal, assign
from vkarray._kernels.linalg.stacks import column_major, split_range, submatrix
from vkarray._kernels.matmul.contraction import multiply
from vkarray._runtime.device_errors import DeviceError
from vkarray._runtime.vendors import data_bytes_per_thread

# This many columns are factored before the trailing matrix is updated.
_BLOCK_COLUMNS = 256
# A panel's workgroup size, and the limits on its columns.
_PANEL_THREADS = 512
_MIN_WIDTH = 8
_MAX_WIDTH = 32
# A short panel gets a smaller workgroup, whose barriers are cheaper.
_SHORT_PANEL_THREADS = 128
# A triangular solve gives each thread group this many right-hand sides. A triangle with more rows
# than the maximum is split in two.
_COLUMNS_PER_GROUP = 4
_MAX_TRIANGLE_ROWS = 64
# Up to this many right-hand sides are solved as vectors, with no matrix products.
_MAX_VECTORS = 4


def singular_error(plan: Plan) -> DeviceError:
    message = ": Singular matrix (pivot {bound} of matrix {value} is zero)"
    return DeviceError(np.linalg.LinAlgError, plan.op + message)


def thread_group_size(plan: Plan, size: int) -> int:
    """How many threads share `size` elements: a power of two, and at most one subgroup."""
    return min(ceil_pow2(max(size, 1)), plan.subgroup)


class _PanelShape(NamedTuple):
    threads: int
    rows_per_thread: int  # in registers
    width: int  # the most columns
    tall: bool  # whether some rows do not fit in registers


def _panel_shape(plan: Plan, rows: int, itemsize: int) -> _PanelShape:
    if plan.device.kind == "cpu":  # it compiles slowly, so one shader serves all heights
        return _PanelShape(max(64, plan.subgroup), rows_per_thread=2, width=16, tall=True)
    threads = (
        _SHORT_PANEL_THREADS
        if rows <= 2 * _SHORT_PANEL_THREADS
        else min(_PANEL_THREADS, plan.max_threads)
    )
    threads = floor_pow2(threads)
    in_registers = data_bytes_per_thread(plan.registers) // itemsize
    per_thread = min(ceil_pow2(ceil_div(rows, threads)), max(in_registers // _MIN_WIDTH, 1))
    if tall := per_thread * threads < rows:
        return _PanelShape(threads, max(per_thread // 2, 1), _MIN_WIDTH, tall)
    # The pivot row needs registers too.
    return _PanelShape(
        threads,
        per_thread,
        max(min(in_registers // max(per_thread, 2), _MAX_WIDTH), _MIN_WIDTH),
        tall,
    )


@dataclass(frozen=True)
class AugmentedSystem:
    """A stack of augmented matrices [A|B], which is factored and solved in place."""

    plan: Plan
    work: Operand
    pivots: Operand  # the diagonal of U, negated where the pivot needed a row swap
    shifts: Operand  # the exponents that equilibration removed from each row, then each column
    moves: Operand  # the (from, to) row moves that the latest panel chose, as pairs of uint32
    # Whether to compute LAPACK's factors. `pivots` then has the row that each step swaps in.
    keeps_factors: bool = False

    @classmethod
    def of(cls, plan: Plan, a: Operand, rhs_columns: int) -> "AugmentedSystem":
        """Copy the stack `a` into a new system. The caller fills in the right-hand sides."""
        system = cls._allocate(plan, a, rhs_columns, plan.temporary(a.shape[:2], a.dtype))
        system._equilibrate(a, columns=False)
        return system

    @classmethod
    def for_factors(cls, plan: Plan, a: Operand, pivots: Operand) -> "AugmentedSystem":
        """Copy the stack `a`, of any shape, to factor it as LAPACK's getrf does.

        Only the columns are scaled, since scaling the rows would change the pivots.
        """
        system = replace(cls._allocate(plan, a, 0, pivots), keeps_factors=True)
        assign(plan, system.shifts, Literal(np.int32(0)))
        return system

    @classmethod
    def _allocate(
        cls, plan: Plan, a: Operand, rhs_columns: int, pivots: Operand
    ) -> "AugmentedSystem":
        matrices, rows, columns = a.shape
        work = column_major(plan, matrices, rows, columns + rhs_columns, a.dtype)
        plan.copy(work.narrow(2, 0, columns), a)
        shifts = plan.temporary((matrices, rows + columns + rhs_columns), dtypes.INT32)
        moves = plan.temporary((matrices, 2 * _MAX_WIDTH), dtypes.raw(dtypes.COMPLEX64))
        return cls(plan, work, pivots, shifts, moves)

    def equilibrate(self) -> None:
        """Scale the system. Call it once the right-hand sides are filled in."""
        self._equilibrate(self.work.mT, columns=True)

    def eliminate(self) -> None:
        """Reduce the equilibrated matrices to upper triangular form."""
        steps, all_columns = self.pivots.shape[1], self.work.shape[2]
        for start in range(0, steps, _BLOCK_COLUMNS):
            columns = range(start, min(start + _BLOCK_COLUMNS, steps))
            # A solve never reads the multipliers of earlier blocks again, so it does not swap them.
            self._factor(columns, swapped=range(0 if self.keeps_factors else start, all_columns))
            self._update(columns, range(columns.stop, all_columns))

    def substitute_back(self) -> None:
        """Overwrite the right-hand sides with the solutions. The matrices must be triangular."""
        _, n, all_columns = self.work.shape
        if all_columns - n <= _MAX_VECTORS and n > _MAX_TRIANGLE_ROWS:
            self._substitute_vectors()
        else:
            self._substitute(range(n), range(n, all_columns), upper=True)

    def _substitute_vectors(self) -> None:
        """One launch for each block of unknowns, which also updates the rows above it."""
        plan, (matrices, n, all_columns) = self.plan, self.work.shape
        b = self.work.narrow(2, n, all_columns - n)
        x = plan.temporary(b.mT.shape, b.dtype)
        fitting = data_bytes_per_thread(plan.registers) // b.dtype.itemsize
        width = 8 if plan.device.kind == "cpu" else min(fitting, _MAX_TRIANGLE_ROWS)
        tiles = ceil_div(n - width, plan.threads - width)
        with plan.repeated(range(ceil_div(n, width))):
            plan.launch(
                "linalg/substitute_vector.comp",
                matrices * b.shape[2] * tiles,
                reads={"t": self.work.narrow(2, 0, n), "b": b},
                writes={"b": b, "x": x},
                values={
                    "size": n,
                    "columns": Divisor(b.shape[2]),
                    "tiles": Divisor(tiles),
                    **self._strides,
                },
                defines={"WIDTH": width},
                device_error=singular_error(plan),
                cost=b.size * width * b.dtype.itemsize,
            )
        plan.copy(b, x.mT)

    def _equilibrate(self, vectors: Operand, *, columns: bool) -> None:
        """Find a power of two to scale each vector by: the rows, or else the `columns`.

        The column pass applies both scalings to the matrix.
        """
        matrices, count, size = vectors.shape
        group_size = thread_group_size(self.plan, size)
        self.plan.launch(
            "linalg/lu_equilibrate.comp",
            ceil_div(matrices * count * group_size, self.plan.threads),
            reads={"a": vectors, **({"shifts": self.shifts} if columns else {})},
            writes={"shifts": self.shifts, **({"a": vectors} if columns else {})},
            values={
                "matrices": matrices,
                "vectors": Divisor(count),
                "size": size,
                # Unscaled rows may differ widely, so a column's small elements matter too.
                "first_centered": 0 if self.keeps_factors else size,
                "group_size": group_size,
                "strides": vectors.strides,
                "shifts_stride": self.shifts.shape[1],
            },
            defines={"IS_COLUMN_PASS": columns},
        )

    def _factor(self, columns: range, swapped: range) -> None:
        """Factor `columns` recursively, and apply the row swaps to the `swapped` columns."""
        rows = range(columns.start, self.work.shape[1])
        shape = _panel_shape(self.plan, len(rows), self.work.dtype.itemsize)
        if len(columns) <= shape.width:
            self._panel(rows, columns, shape)
            self._swap(
                submatrix(self.work, rows, swapped), 2 * len(columns), group_size=2 * shape.width
            )
            return
        left, right = split_range(columns)
        self._factor(left, swapped)
        self._update(left, right)
        self._factor(right, swapped)

    def _update(self, factored: range, columns: range) -> None:
        """Apply the elimination steps of the `factored` columns to the later `columns`."""
        if columns:
            self._substitute(factored, columns, upper=False)
            self._subtract(range(factored.stop, self.work.shape[1]), factored, columns)

    def _subtract(self, rows: range, inner: range, columns: range) -> None:
        """work[rows, columns] -= work[rows, inner] @ work[inner, columns]."""
        a, b = submatrix(self.work, rows, inner), submatrix(self.work, inner, columns)
        multiply(self.plan, submatrix(self.work, rows, columns), a, b, update="-=")

    def _panel(self, rows: range, columns: range, shape: _PanelShape) -> None:
        panel = submatrix(self.work, rows, columns)
        self.plan.launch(
            "linalg/lu_panel.comp",
            self.work.shape[0],
            threads=shape.threads,
            reads={"a": panel},
            writes={
                "a": panel,
                "pivots": self.pivots.narrow(1, columns.start, len(columns)),
                "moves": self.moves,
            },
            values={
                "rows": len(rows),
                "width": len(columns),
                "first": columns.start,
                "pivots_stride": self.pivots.shape[1],
                **self._strides,
            },
            defines={
                "ROWS_PER_THREAD": shape.rows_per_thread,
                "WIDTH": shape.width,
                "TALL": shape.tall,
                "LAPACK_PIVOTS": self.keeps_factors,
                "real_t": glsl.type_of(dtypes.real_part(panel.dtype)),
            },
        )

    def _swap(self, x: Operand, move_count: int, group_size: int) -> None:
        matrices, _, columns = x.shape
        x = x.bits
        self.plan.launch(
            "linalg/lu_swap.comp",
            ceil_div(matrices * columns * group_size, self.plan.threads),
            reads={"a": x, "moves": self.moves},
            writes={"a": x},
            values={
                "matrices": matrices,
                "columns": Divisor(columns),
                "count": move_count,
                "group_size": group_size,
                **self._strides,
            },
            cost=matrices * columns * move_count * 64,  # each element is on a cache line of its own
        )

    def _substitute(self, rows: range, columns: range, *, upper: bool) -> None:
        """Solve with the diagonal block at `rows`: its upper triangle, or its unit lower one."""
        plan, matrices = self.plan, self.work.shape[0]
        group_size = thread_group_size(plan, 32)
        max_rows = min(_MAX_TRIANGLE_ROWS, 4 * group_size)
        while max_rows**2 * self.work.dtype.itemsize > plan.shared_bytes:
            max_rows //= 2
        if len(rows) > max_rows:
            top, bottom = split_range(rows)
            first, second = (bottom, top) if upper else (top, bottom)
            self._substitute(first, columns, upper=upper)
            self._subtract(second, first, columns)
            self._substitute(second, columns, upper=upper)
            return

        t, b = submatrix(self.work, rows, rows), submatrix(self.work, rows, columns)
        if upper:
            t, b = _flip(_flip(t, 1), 2), _flip(b, 1)
        blocks = ceil_div(len(columns), plan.threads // group_size * _COLUMNS_PER_GROUP)
        plan.launch(
            "linalg/substitute.comp",
            matrices * blocks,
            reads={"t": t, "b": b},
            writes={"b": b},
            values={
                "size": len(rows),
                "columns": len(columns),
                "blocks": Divisor(blocks),
                "direction": b.strides[1],
                "unit_diagonal": int(not upper),
                "last_row": rows[-1],
                **self._strides,
            },
            defines={"SIZE": max_rows, "GROUP_SIZE": group_size, "COLUMNS": _COLUMNS_PER_GROUP},
            device_error=singular_error(plan),
        )

    @property
    def _strides(self) -> dict[str, int]:
        return {"matrix_stride": self.work.strides[0], "pitch": self.work.strides[2]}


def _flip(x: Operand, axis: int) -> Operand:
    strides = [-stride if each == axis else stride for each, stride in enumerate(x.strides)]
    return x.view(x.shape, strides, (x.shape[axis] - 1) * x.strides[axis])
