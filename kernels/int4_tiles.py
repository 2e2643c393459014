"""The int4 linear for many rows of x, where each weight is decoded once for a tile of them."""

from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.operands import Divisor, Operand
from vkarray._dispatch.plan import Plan
from vkarray._kernels.int4_layout import SPAN, Geometry
from vkarray._kernels.int4_packing import as_floats

# The most that one dispatch may cost, in bytes moved, to stay clear of a small GPU's watchdog.
_DISPATCH_COST = 1 << 33
# The most rows of x for the matrix-vector kernel. Past it, a square tile is at least half full.
_VECTOR_BATCH = 32
# A square tile's threads each walk all of K, and lavapipe 22 ends loops after 65535 iterations.
_SQUARE_FEATURES = 1 << 17


def suits(plan: Plan, batch: int, geometry: Geometry, dtype: DType) -> bool:
    """Whether tiles beat the matrix-vector kernel for `batch` rows of x."""
    return batch > _VECTOR_BATCH and 0 < geometry.features <= _SQUARE_FEATURES


def multiply(
    plan: Plan,
    out: Operand,
    x: Operand,
    nibbles: Operand,
    coefficients: Operand,
    bias: Operand | None,
    geometry: Geometry,
) -> None:
    batch = x.size // geometry.features
    # Large tiles read half as much for each product, but must fit, and fill a large GPU.
    fits = plan.max_threads >= 256 and plan.device.limits["maxComputeSharedMemorySize"] >= 32768
    fills = batch > 64 and ceil_div(batch, 128) * ceil_div(geometry.outputs, 128) >= 128
    tile = 128 if fits and fills else 64
    batch_tiles = ceil_div(batch, tile)
    reads = {
        "x": plan.dense(x),
        "nibbles": nibbles if nibbles.is_texture else plan.dense(nibbles),
        "coefficients": plan.dense(coefficients),
    }
    if bias is not None:
        reads["bias"] = as_floats(plan, bias)
    writes = {"y": plan.dense_target(out)}
    values = {**geometry.values, "batch": batch, "batch_tiles": Divisor(batch_tiles)}
    defines = {
        "TILE": tile,
        "TEXTURE": nibbles.is_texture,
        "RAGGED": geometry.features % SPAN != 0,
        "BIAS": bias is not None,
        "X_BYTES": x.dtype.itemsize,
    }
    cost = tile * tile * (geometry.features // 8 + out.dtype.itemsize)
    tiles, most = batch_tiles * ceil_div(geometry.outputs, tile), max(1, _DISPATCH_COST // cost)
    for first in range(0, tiles, most):
        groups = min(most, tiles - first)
        plan.launch(
            "int4/gemm.comp",
            groups,
            threads=2 * tile,
            reads=reads,
            writes=writes,
            values={**values, "first_tile": first},
            defines=defines,
            cost=groups * cost,
        )
