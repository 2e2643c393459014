"""The int4 linear for many rows of x, where each weight is decoded once for a tile of them."""

from dataclasses import replace

from vkarray._core.dtypes import FLOAT16, DType
from vkarray._dispatch.operands import Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels import matmul_tiles, matmul_tiling
from vkarray._kernels.int4_layout import Geometry
from vkarray._kernels.int4_packing import as_floats
from vkarray._kernels.matmul_contraction import compute
from vkarray._kernels.matmul_grid import Axis, Product
from vkarray._kernels.matmul_tiling import Tiling, fitting, with_fragments

# The most rows of x for the matrix-vector kernel.
VECTOR_BATCH = 8
# A panel is whole spans deep.
_FRAGMENTS: tuple[Tiling, ...] = (
    Tiling(128, 256, 32, 64, 64, 1, 200),
    Tiling(128, 128, 64, 64, 32, 1, 165),
    Tiling(64, 64, 64, 32, 32, 1, 115),
    Tiling(32, 64, 64, 32, 16, 1, 65),
    Tiling(16, 128, 64, 16, 32, 1, 40),
)
_SOFTWARE = (Tiling(32, 64, 32, 4, 4, 1, 1),)
_REGISTERS: tuple[Tiling, ...] = (
    Tiling(128, 128, 32, 8, 8, 1, 32),
    Tiling(64, 64, 32, 8, 4, 1, 30),
    Tiling(32, 64, 32, 4, 4, 1, 20),
    Tiling(16, 128, 32, 4, 4, 1, 18),
)


def _tilings(plan: Plan, dtype: DType) -> list[Tiling]:
    fragments, registers = _FRAGMENTS, _REGISTERS
    if matmul_tiling.is_software(plan):
        fragments, registers = matmul_tiling.SOFTWARE_FRAGMENTS, _SOFTWARE
    found = with_fragments(plan, fragments if dtype == FLOAT16 else ())
    along_terms = True, True
    return fitting(plan, found, 4, along_terms, reserved=4) or fitting(
        plan, registers, 4, along_terms
    )


def suits(plan: Plan, batch: int, geometry: Geometry, dtype: DType) -> bool:
    """Whether tiles beat the matrix-vector kernel for `batch` rows of x."""
    return batch > VECTOR_BATCH and geometry.features > 0 and bool(_tilings(plan, dtype))


def multiply(
    plan: Plan,
    out: Operand,
    x: Operand,
    nibbles: Operand,
    coefficients: Operand,
    bias: Operand | None,
    geometry: Geometry,
) -> None:
    outputs, features = geometry.outputs, geometry.features
    reads = {"a": plan.dense(x), "coefficients": plan.dense(coefficients)}
    if bias is not None:
        reads["bias"] = as_floats(plan, bias)
    # The last operand, so that the file that decodes it comes after all that it reads.
    reads["nibbles"] = nibbles if nibbles.is_texture else plan.dense(nibbles)
    rows = Axis(x.size // features, features, 0, outputs, outputs)
    columns = Axis(outputs, 0, features, 1, 1)
    product = Product(plan.dense_target(out), reads, [], features, 1, 1)
    grid = matmul_tiles.tiled(plan, product, rows, columns, _tilings(plan, x.dtype))
    grid = replace(
        grid,
        values={**grid.values, **geometry.values},
        defines={
            **grid.defines,
            "TEXTURE": nibbles.is_texture,
            "BIAS": bias is not None,
            "COEFFICIENT_BYTES": coefficients.dtype.itemsize,
            "INTERLEAVED": grid.defines["FRAGMENTS"] and coefficients.dtype == FLOAT16,
        },
        per_operand={**grid.per_operand, "nibbles": {"ACCESS": "int4/panel.glsl"}},
    )
    compute(plan, grid)
