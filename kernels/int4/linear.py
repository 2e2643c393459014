"""`x @ W.T + bias` for an int4 weight W: the operator, and its matrix-vector (GEMV) kernels.

layout.py describes the weight's tensors, `nibbles` and `coefficients`. A block is 32 weights of
one row.
"""

import math
from typing import NamedTuple

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import FLOAT16, FLOAT32, UINT32, DType
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.int4 import gemm as int4_gemm
from vkarray._kernels.int4.layout import BLOCK_SIZE, GROUP_SIZES, Geometry
from vkarray._kernels.int4.packing import as_floats
from vkarray._kernels.matmul import registers
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor

# For gemv_single.comp: the threads that a large GPU runs at once (one wave), and the most rows of W
# that one workgroup takes.
_THREADS_PER_WAVE = 96 << 10
_MAX_WEIGHT_ROWS = 32
# If W needs several waves, each workgroup takes few rows, so that the last wave is short.
_MULTI_WAVE_WEIGHT_ROWS = 16
# What gemv_batched.comp needs besides x: its sums, the weights, and addresses.
_BATCHED_OTHER_REGISTERS = 64
# The bits of a subnormal float16. The shader decodes it to see whether the device flushes those.
_SUBNORMAL = 1


def linear_result(
    x: object, nibbles: VkTensor, coefficients: VkTensor, bias: object, *, form: tuple[int, int]
) -> Result:
    """`form` is (K, group size). They are one attribute because each attribute slows the call."""
    geometry = Geometry(nibbles.shape[0], *form)
    outputs, features = shape = geometry.outputs, geometry.features
    if (
        geometry.group_size not in GROUP_SIZES
        or (nibbles.shape, nibbles.dtype) != (geometry.nibbles_shape, UINT32)
        or coefficients.shape != geometry.coefficients_shape
        or coefficients.dtype not in (FLOAT16, FLOAT32)
    ):
        raise ValueError("linear_int4: these are not the parts of an Int4Weight")
    if not isinstance(x, VkTensor) or not x.ndim:
        raise ValueError(f"linear_int4: x has shape (), but needs a last axis of {features}")
    if x.dtype not in (FLOAT16, FLOAT32):
        raise TypeError(f"linear_int4: x has dtype {x.dtype}, but must be float16 or float32")
    if x.shape[-1] != features:
        raise ValueError(
            f"linear_int4: x has {x.shape[-1]} features (shape {x.shape}) "
            f"but the weight takes {features} (shape {shape})"
        )
    if bias is not None:
        if not isinstance(bias, VkTensor) or bias.shape != (outputs,):
            raise ValueError(
                f"linear_int4: bias has shape {getattr(bias, 'shape', ())} "
                f"but the weight gives {outputs} outputs (shape {shape})"
            )
        dtypes.require_kind("linear_int4", "bias", bias.dtype, "iuf")
    return Result((*x.shape[:-1], outputs), x.dtype)


linear = define("vkarray::linear_int4", result=linear_result, key_operand=1, weights=(1, 2, 3))


class GemvTiling(NamedTuple):
    """A GEMV shader, and the rows of x (`batch`) and of W (`outputs`) that one workgroup takes."""

    shader: str
    batch: int
    outputs: int
    threads: int
    defines: dict[str, int]


def _batched_gemv_tiling(plan: Plan, batch: int, dtype: DType) -> GemvTiling:
    rows = 2 if batch <= 2 else 4 if batch <= 4 else 8
    # Each lane reads x at a different address, and the cache serves 512 bytes of that at a time.
    k_lanes = min(16 // dtype.itemsize, plan.subgroup)
    row_sets = 32 // k_lanes
    # Lavapipe 22 takes minutes to compile the loop over a block if it is unrolled.
    # Unrolled, it also holds a whole block of each row of x in registers.
    unrolled = plan.device.kind != "cpu" and registers.fit(
        plan, rows * BLOCK_SIZE * dtype.itemsize // 4 + _BATCHED_OTHER_REGISTERS
    )
    defines = {"BATCH": rows, "K_LANES": k_lanes, "ROW_SETS": row_sets, "UNROLLED": unrolled}
    return GemvTiling("int4/gemv_batched.comp", rows, 4 * row_sets, plan.threads, defines)


def _single_gemv_tiling(
    plan: Plan, geometry: Geometry, dtype: DType, row_multiple: int
) -> GemvTiling:
    # A workgroup covers a row of W in passes, with one block per thread in each. Passes of equal
    # length leave few threads idle in the last.
    passes, thread_multiple = ceil_div(geometry.blocks, plan.threads) or 1, max(32, plan.subgroup)
    threads = max(64, thread_multiple * ceil_div(geometry.blocks, passes * thread_multiple))
    # Each pass starts with a memory stall, which only other workgroups can hide. So aim for one
    # wave of workgroups per pass.
    target_workgroups = passes * _THREADS_PER_WAVE // threads
    one_wave = geometry.outputs <= target_workgroups * _MAX_WEIGHT_ROWS
    weight_rows = (
        row_multiple * ceil_div(geometry.outputs, row_multiple * target_workgroups)
        if one_wave
        else _MULTI_WAVE_WEIGHT_ROWS
    )
    defines = {
        "MAX_WEIGHT_ROWS": _MAX_WEIGHT_ROWS,
        # FACTORED computes scale * sum(q * x) + offset * sum(x). Its rounding error grows with the
        # offsets, and only a float16 result hides it.
        "FACTORED": dtype == FLOAT16,
    }
    return GemvTiling("int4/gemv_single.comp", 1, weight_rows, threads, defines)


def _aligned_rows(plan: Plan, x: Operand) -> Operand:
    """`x` in a Buffer, with each row starting at a multiple of eight elements."""
    *leading, features = x.shape
    if features % 8 == 0:
        return plan.contiguous(x)
    padded = plan.temporary((*leading, 8 * ceil_div(features, 8)), x.dtype)
    plan.copy(padded.narrow(x.ndim - 1, 0, features), x)
    return padded


def is_single_row(plan: Plan, x: Operand) -> bool:
    """Whether gemv_single.comp applies."""
    return math.prod(x.shape[:-1]) == 1 and plan.subgroup >= 4


@linear.kernel(Storage.TEXTURE_2D, Storage.BUFFER, planned=True)
def multiply(
    plan: Plan,
    out: Operand,
    x: Operand,
    nibbles: Operand,
    coefficients: Operand,
    bias: Operand | None,
    *,
    form: tuple[int, int],
    norm: tuple[Operand, Scalar] | None = None,
    swiglu: bool = False,
) -> None:
    """`norm` (a weight and eps) and `swiglu` are for a single row; see gemv_single.comp."""
    geometry = Geometry(nibbles.shape[0], *form)
    batch = math.prod(x.shape[:-1])
    if int4_gemm.is_preferred(plan, batch, geometry, x.dtype):
        int4_gemm.multiply(plan, out, x, nibbles, coefficients, bias, geometry)
        return
    values: dict[str, Value] = geometry.values
    if is_single_row(plan, x):
        tiling = _single_gemv_tiling(plan, geometry, x.dtype, row_multiple=8 if swiglu else 4)
        values |= {"weight_rows": tiling.outputs, "subnormal": _SUBNORMAL}
    else:
        tiling = _batched_gemv_tiling(plan, batch, x.dtype)
        values |= {"batch": batch, "batch_tiles": Divisor(ceil_div(batch, tiling.batch))}
    activations = {"x": _aligned_rows(plan, x)}
    if norm:
        activations["norm_weight"] = _aligned_rows(plan, as_floats(plan, norm[0]))
        values["eps"] = norm[1].cast(FLOAT32)
    reads = {
        **activations,
        "nibbles": nibbles if nibbles.is_texture else plan.contiguous(nibbles),
        "coefficients": plan.contiguous(coefficients),
    }
    if bias is not None:
        reads["bias"] = as_floats(plan, bias)
    defines = {
        **tiling.defines,
        "TEXTURE": nibbles.is_texture,
        "PARTIAL_BLOCK": geometry.features % BLOCK_SIZE != 0,
        "BIAS": 0 if bias is None else reads["bias"].dtype.itemsize,
        "NORM": norm is not None,
        "SWIGLU": swiglu,
        "COEFFICIENT_BYTES": coefficients.dtype.itemsize,
    }
    # The cost is in bytes moved. A GPU does about eight multiplications in the time it moves one.
    row_cost = max(geometry.features // 2, tiling.batch * geometry.features // 8)
    tile_cost = tiling.outputs * (row_cost + tiling.batch * out.dtype.itemsize)
    tiles = ceil_div(batch, tiling.batch) * ceil_div(geometry.outputs, tiling.outputs)
    plan.launch(
        tiling.shader,
        tiles,
        threads=tiling.threads,
        reads=reads,
        writes={"y": plan.contiguous_target(out)},
        values=values,
        defines=defines,
        per_operand={name: {"ACCESS": "int4/activations.glsl"} for name in activations},
        cost=tiles * tile_cost,
    )
