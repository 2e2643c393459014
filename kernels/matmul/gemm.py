"""Plans a tiled GEMM: finds the M and N axes, and sets the shader's constants and defines."""

import math
from collections.abc import Iterable
from dataclasses import replace

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor
from vkarray._compiler.plan import Plan
from vkarray._core.shapes import ceil_div
from vkarray._kernels.matmul import registers
from vkarray._kernels.matmul import tiling as matmul_tiling
from vkarray._kernels.matmul.grid import Axis, Grid, Product
from vkarray._kernels.matmul.tiling import Tiling

# Output tiles are numbered within bands of this many tile rows, for cache reuse. It must equal BAND
# in shaders/matmul/tile.glsl.
_BAND = 8
# A large GPU does about this many multiplications in the time that it moves a byte.
_MULTIPLIES_PER_BYTE = 8


def fills_tiles(rows: int, columns: int, k_size: int) -> bool:
    """Whether a GEMM pays off. Not for vectors, tiny results, or shapes like (n, 3) @ (3, 3)."""
    shorter = min(rows, columns)
    return shorter > 1 and k_size > 0 and rows * columns >= 256 and (shorter > 8 or k_size > 16)


def grid(plan: Plan, product: Product) -> Grid | None:
    """The launch configuration of a tiled GEMM, or None if the product is unsuited to one."""
    axes = product.axes
    # M is the longest axis along which `b` has stride 0, and N the longest along which `a` has.
    rows = max((axis for axis in axes if not axis.b), default=None)
    columns = max((axis for axis in axes if not axis.a and axis is not rows), default=None)
    if not rows or not columns or not fills_tiles(rows.size, columns.size, product.k_size):
        return None
    if product.channels and not product.out.is_texture:
        return None
    if matmul_tiling.is_software(plan) and min(rows.size, columns.size, product.k_size) <= 4:
        return None
    product = replace(product, axes=[x for x in axes if x is not rows and x is not columns])
    # Threads store along rows, so a column-major result is computed as the transposed product.
    if abs(rows.result) < abs(columns.result):
        product, rows, columns = product.swapped(), columns.swapped(), rows.swapped()
    k_majors = _k_major(plan, product, rows, columns)
    tilings = matmul_tiling.candidates(plan, product.out.dtype, k_majors, product.channels)
    if not tilings:
        return None
    tiling, k_per_split = matmul_tiling.choose(plan, tilings, product, rows.size, columns.size)
    return make_grid(plan, product, rows, columns, tiling, k_per_split)


def _k_major(plan: Plan, product: Product, rows: Axis, columns: Axis) -> tuple[bool, bool]:
    """For `a` and `b`: whether it is K-major, meaning that its stride along K is the smaller."""
    if matmul_tiling.is_software(plan) and "b" in product.reads:
        return True, False  # one shader for all layouts
    return abs(product.a_k_stride) <= abs(rows.a), abs(product.b_k_stride) <= abs(columns.b)


def _is_vectorizable(vector_size: int, inner_stride: int, other_strides: Iterable[int]) -> bool:
    """Whether the inner axis is contiguous and the other strides are whole vectors."""
    return inner_stride == 1 and not any(stride % vector_size for stride in other_strides)


def make_grid(
    plan: Plan, product: Product, rows: Axis, columns: Axis, tiling: Tiling, k_per_split: int
) -> Grid:
    """The launch configuration for a given tiling. `product.axes` must be only the batch axes.

    If there is no operand "b", the caller supplies the GLSL functions `fetch_b` and `write_smem_b`,
    as the int4 linear does.
    """
    out, batch = product.out, product.axes
    matrices = math.prod(axis.size for axis in batch)
    tiles_m, tiles_n = ceil_div(rows.size, tiling.tile_m), ceil_div(columns.size, tiling.tile_n)
    values: dict[str, Value] = {
        "a_mn_size": rows.size,
        "b_mn_size": columns.size,
        "a_mn_stride": rows.a,
        "b_mn_stride": columns.b,
        "tiles": Divisor(tiles_m * tiles_n),
        "tiles_per_band": Divisor(_BAND * tiles_n),
        "matrices": Divisor(matrices),
    }

    k_majors, fragment = _k_major(plan, product, rows, columns), tiling.fragment
    use_vectors = not matmul_tiling.is_software(plan)
    is_split = k_per_split < product.k_size
    # The partial sums of split-K go to a contiguous temporary, not to `out`.
    inner_stride, *other_strides = (
        axis.contiguous if is_split else axis.result for axis in (columns, rows, *batch)
    )
    vectorizable = (is_split or out.aligned) and _is_vectorizable(
        4, inner_stride, (*other_strides, columns.size)
    )
    itemsize = max(out.dtype.itemsize, 4)  # of the accumulator
    pipelined = registers.fit(plan, tiling.pipelined_registers(itemsize), tiling.threads)
    defines = {
        **_defines(tiling, k_majors),
        "SUM_BYTES": itemsize,
        "RESULT_ALIGNED": use_vectors and vectorizable,
        # A software driver takes seconds to compile the unrolled loop.
        "UNROLL_HINT": "dont_unroll" if plan.device.kind == "cpu" else "unroll",
        "PIPELINED": pipelined,
        "FETCH_FIRST": pipelined and tiling.fetch_first,
        "INT4": "b" not in product.reads,
        "UPDATES": bool(fragment) and not is_split and product.update != "=",
        "RESULT_BYTES": 4 if is_split else out.dtype.itemsize,
    }

    per_operand = {}  # each operand's loader file, and the defines that the loader reads
    operands = ("a", product.a_k_stride, rows.a), ("b", product.b_k_stride, columns.b)
    for (name, k_stride, mn_stride), k_major in zip(operands, k_majors, strict=True):
        if x := product.reads.get(name):
            inner_stride, outer_stride = (k_stride, mn_stride) if k_major else (mn_stride, k_stride)
            other_strides = [outer_stride, *(getattr(axis, name) for axis in batch)]
            channel_stride = getattr(product.channels, name, 0)
            aligned = x.aligned and _is_vectorizable(
                8 if fragment else 4, inner_stride, (*other_strides, channel_stride)
            )
            loader = "matmul/texture_loader.glsl" if x.is_texture else "matmul/buffer_loader.glsl"
            per_operand[name] = {
                "ACCESS": loader,
                "OPERAND": name.upper(),
                "PER_CHANNEL": bool(channel_stride),
                "K_MAJOR": k_major,
                "ALIGNED": use_vectors and aligned,
            }
            if x.is_texture:
                # 0 (x) if K runs along the texture's rows, or 1 (y) if its stride is the width.
                per_operand[name]["K_AXIS"] = k_stride == x.layout.shape[-1]

    # The cost of one result's multiplications, as bytes moved. It grows at least with the square of
    # the element width, and cooperative matrices are taken to be four times as fast.
    multiply_cost = (
        k_per_split * (itemsize // 4) ** 2 // (_MULTIPLIES_PER_BYTE * (4 if fragment else 1))
    )
    subtile_size = tiling.subtile_m * tiling.subtile_n
    return Grid(
        "matmul/coopmat.comp" if fragment else "matmul/simt.comp",
        product,
        workgroups=matrices * tiles_m * tiles_n,
        threads=tiling.threads,
        k_per_split=k_per_split,
        workgroup_cost=tiling.outputs_per_workgroup * (itemsize + multiply_cost),
        values=values,
        defines=defines,
        store_sites=2 * subtile_size // (fragment.threads if fragment else 1),
        matrix_axes=(rows, columns),
        per_operand=per_operand,
    )


def _defines(tiling: Tiling, k_major: tuple[bool, bool]) -> dict[str, object]:
    """The defines that tile.glsl and shared_memory.glsl describe."""
    a, b = map(tiling.smem_layout, (tiling.tile_m, tiling.tile_n), k_major)
    m, n, k, *_ = tiling.fragment or (1, 1, 1)
    a_channels, b_channels = tiling.channel_counts
    a_k_major, b_k_major = k_major
    a_size, b_size = a.size * a_channels, b.size * b_channels
    return {
        "TILE_M": tiling.tile_m,
        "TILE_N": tiling.tile_n,
        "TILE_K": tiling.tile_k,
        "SUBTILE_M": tiling.subtile_m,
        "SUBTILE_N": tiling.subtile_n,
        "STAGES": tiling.stages,
        "COOPMAT": tiling.fragment is not None,
        "MMA_M": m,
        "MMA_N": n,
        "MMA_K": k,
        "A_K_MAJOR": a_k_major,
        "A_PITCH": a.pitch,
        "A_START": 0,
        "A_CHANNEL_PITCH": a.size if a_channels > 1 else 0,
        "B_K_MAJOR": b_k_major,
        "B_PITCH": b.pitch,
        "B_START": a_size,
        "B_CHANNEL_PITCH": b.size if b_channels > 1 else 0,
        "STAGE_SIZE": a_size + b_size,
        "SMEM_SIZE": tiling.smem_size(k_major),
    }
