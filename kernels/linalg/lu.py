"""Blocked LU factorisation with partial pivoting, on column-major scratch matrices.

The right-hand sides are appended as extra columns, so they are swapped and eliminated along with
the matrix. Each narrow panel takes one dispatch, in which one workgroup factors it while the others
apply the previous panel to the rest of its block. Matrix products then update the later blocks.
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
_MAX_WIDTH = 16
# A short panel gets a smaller workgroup, whose barriers are cheaper.
_SHORT_PANEL_THREADS = 128
# A trailing matrix of at most this size stays in the cache, so each panel updates all of it.
_MAX_CACHED_BYTES = 16 << 20
# A triangular solve gives each workgroup this many right-hand sides. A triangle with more rows than
# the maximum is split in two.
_COLUMNS_PER_GROUP = 8
_MAX_TRIANGLE_ROWS = 256
# With enough right-hand sides to fill the device, matrix products are faster down to this size.
_SMALL_TRIANGLE_ROWS = 64
# The device counts as full with this many of its workgroups for each core.
_GROUPS_PER_CORE = 4
# The most unknowns that one of its steps solves for.
_TRIANGLE_WIDTH = 16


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
    # Wider panels are slower, even where they would fit.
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
    moves: Operand  # the row swaps of the latest two panels, as pairs of uint32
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
        matrices, rows, all_columns = self.work.shape
        steps, itemsize = self.pivots.shape[1], self.work.dtype.itemsize
        for start in range(0, steps, _BLOCK_COLUMNS):
            block = range(start, min(start + _BLOCK_COLUMNS, steps))
            shape = _panel_shape(self.plan, rows - start, itemsize)
            trailing_bytes = matrices * (rows - start) * (all_columns - start) * itemsize
            # The last panel is filled up with right-hand sides.
            padded = ceil_div(len(block), shape.width) * shape.width
            end = all_columns if trailing_bytes <= _MAX_CACHED_BYTES else start + padded
            self._factor(block, shape, updated=end - start)
            if later := range(end, all_columns):
                self._substitute(block, later, upper=False)
                self._subtract(range(block.stop, rows), block, later)

    def substitute_back(self) -> None:
        """Overwrite the right-hand sides with the solutions. The matrices must be triangular."""
        _, n, all_columns = self.work.shape
        self._substitute(range(n), range(n, all_columns), upper=True)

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

    def _factor(self, block: range, shape: _PanelShape, updated: int) -> None:
        """Factor the columns `block`, and eliminate in `updated` columns from its first on."""
        matrices, rows, all_columns = self.work.shape
        # A solve never reads the multipliers of earlier blocks again, so it does not swap them.
        swapped = range(0 if self.keeps_factors else block.start, all_columns)
        a = submatrix(self.work, range(block.start, rows), swapped)
        panels = ceil_div(len(block), shape.width)
        with self.plan.repeated(range(panels + 1)):
            self.plan.launch(
                "linalg/lu_step.comp",
                matrices * ceil_div(len(swapped), shape.width),
                threads=shape.threads,
                reads={"a": a, "moves": self.moves},
                writes={
                    "a": a,
                    "pivots": self.pivots.narrow(1, block.start, len(block)),
                    "moves": self.moves,
                },
                values={
                    "matrices": Divisor(matrices),
                    "rows": a.shape[1],
                    "columns": len(swapped),
                    "before": block.start - swapped.start,
                    "updated": updated,
                    "panels": panels,
                    "first": block.start,
                    "pivots_stride": self.pivots.shape[1],
                    **self._strides,
                },
                defines={
                    "ROWS_PER_THREAD": shape.rows_per_thread,
                    "WIDTH": shape.width,
                    "TALL": shape.tall,
                    "UNROLL": 1 if self.plan.device.kind == "cpu" else _MIN_WIDTH,
                    "LAPACK_PIVOTS": self.keeps_factors,
                    "real_t": glsl.type_of(dtypes.real_part(a.dtype)),
                },
                cost=2 * matrices * a.shape[1] * updated * a.dtype.itemsize,
            )

    def _subtract(self, rows: range, inner: range, columns: range) -> None:
        """work[rows, columns] -= work[rows, inner] @ work[inner, columns]."""
        a, b = submatrix(self.work, rows, inner), submatrix(self.work, inner, columns)
        multiply(self.plan, submatrix(self.work, rows, columns), a, b, update="-=")

    def _substitute(self, rows: range, columns: range, *, upper: bool) -> None:
        """Solve with the diagonal block at `rows`: its upper triangle, or its unit lower one."""
        plan, matrices = self.plan, self.work.shape[0]
        fills_device = matrices * len(columns) > _GROUPS_PER_CORE * plan.cores * _COLUMNS_PER_GROUP
        is_small = fills_device or len(rows) <= _SMALL_TRIANGLE_ROWS
        threads = _SMALL_TRIANGLE_ROWS if is_small else min(_MAX_TRIANGLE_ROWS, plan.threads)
        if len(rows) > threads:
            top, bottom = split_range(rows)
            first, second = (bottom, top) if upper else (top, bottom)
            self._substitute(first, columns, upper=upper)
            self._subtract(second, first, columns)
            self._substitute(second, columns, upper=upper)
            return

        t, b = submatrix(self.work, rows, rows), submatrix(self.work, rows, columns)
        if upper:
            t, b = _flip(_flip(t, 1), 2), _flip(b, 1)
        # A thread holds a row of the diagonal block and a column of its unknowns.
        fitting = data_bytes_per_thread(plan.registers) // (2 * b.dtype.itemsize)
        width = 4 if plan.device.kind == "cpu" else min(fitting, _TRIANGLE_WIDTH)
        per_group = min(width, _COLUMNS_PER_GROUP) if len(columns) > 1 else 1
        blocks = ceil_div(len(columns), per_group)
        plan.launch(
            "linalg/substitute.comp",
            matrices * blocks,
            threads=threads,
            reads={"t": t, "b": b},
            writes={"b": b},
            values={
                "size": len(rows),
                "columns": len(columns),
                "blocks": Divisor(blocks),
                "direction": b.strides[1],
                "last_row": rows[-1],
                **self._strides,
            },
            defines={"WIDTH": width, "COLUMNS": per_group, "UNIT_DIAGONAL": not upper},
            cost=b.size * len(rows) * b.dtype.itemsize // per_group,
            device_error=singular_error(plan),
        )

    @property
    def _strides(self) -> dict[str, int]:
        return {"matrix_stride": self.work.strides[0], "pitch": self.work.strides[2]}


def _flip(x: Operand, axis: int) -> Operand:
    strides = [-stride if each == axis else stride for each, stride in enumerate(x.strides)]
    return x.view(x.shape, strides, (x.shape[axis] - 1) * x.strides[axis])
