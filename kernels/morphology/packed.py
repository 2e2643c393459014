"""Binary images with 32 pixels to a word: packing, unpacking, dilation and erosion.

A packed image is a uint32 tensor whose last axis counts words, with the row's `width` beside it.
`runs` is a structuring element, as an int32 table. See rows.glsl and runs.glsl in
shaders/morphology/.
"""

import numpy as np

from vkarray._compiler.constants import Value
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor

# The most runs for a driver that ends a thread's loops after 65535 iterations.
_MAX_LIMITED_RUNS = 60_000


def _pack_result(x: VkTensor) -> Result:
    return Result((*x.shape[:-1], ceil_div(x.shape[-1], 32)), dtypes.UINT32, Storage.BUFFER)


def _unpack_result(bits: VkTensor, *, width: int) -> Result:
    return Result((*bits.shape[:-1], width), dtypes.BOOL, Storage.BUFFER)


def packed_like(bits: VkTensor, *_: object, **__: object) -> Result:
    return Result(bits.shape, dtypes.UINT32, Storage.BUFFER)


# The bits past the end of each row are zero in the results of packing and dilation.
pack_rows = define("vkarray::_pack_rows", result=_pack_result)
unpack_rows = define("vkarray::_unpack_rows", result=_unpack_result)
dilate_rows = define("vkarray::_dilate_rows", result=packed_like)


def word_mask(is_set: bool) -> np.uint32:
    return np.uint32(0xFFFFFFFF * is_set)


def row_values(bits: Operand, runs: Operand, width: int) -> dict[str, Value]:
    """The values that runs.glsl reads. `runs` may describe more axes than `bits` has."""
    *sizes, words = (1,) * (runs.shape[1] - 1 - bits.ndim) + bits.shape
    return {
        "width": width,
        "words": Divisor(words),
        "sizes": tuple(map(Divisor, sizes)),
        "total": bits.size,
        "run_count": runs.shape[0],
    }


def quad_grid(plan: Plan, out: Operand) -> tuple[int, dict[str, Value]]:
    """The workgroups and values of a shader that writes `out` through quads.glsl."""
    width = out.shape[-1]
    rows, quads = out.size // width, ceil_div(width, 4)
    return ceil_div(rows * quads, plan.threads), {
        "width": width,
        "words": ceil_div(width, 32),
        "quads": Divisor(quads),
        "rows": rows,
    }


@pack_rows.kernel("buffer", planned=True)
def _pack_rows(plan: Plan, out: Operand, x: Operand) -> None:
    plan.launch(
        "morphology/pack.comp",
        ceil_div(out.size, plan.threads),
        reads={"x": plan.contiguous(x, dtypes.BOOL)},
        writes={"bits": out},
        values={"width": x.shape[-1], "words": Divisor(out.shape[-1]), "total": out.size},
    )


@unpack_rows.kernel("buffer", planned=True)
def _unpack_rows(plan: Plan, out: Operand, bits: Operand, *, width: int) -> None:
    groups, values = quad_grid(plan, out)
    plan.launch(
        "morphology/unpack.comp",
        groups,
        reads={"bits": plan.contiguous(bits)},
        writes={"result": out},
        values=values,
    )


@dilate_rows.kernel("buffer", planned=True)
def _dilate_rows(
    plan: Plan,
    out: Operand,
    bits: Operand,
    runs: Operand,
    mask: Operand | None,
    *,
    width: int,
    erodes: bool,
    border: bool,
) -> None:
    count = runs.shape[0]
    if count > _MAX_LIMITED_RUNS and plan.device._capabilities.limits_loop_iterations:
        raise ValueError(
            f"binary morphology: the structure has {count} runs of true elements, but this "
            f"driver's limit is {_MAX_LIMITED_RUNS}"
        )
    bits = plan.contiguous(bits)
    plan.launch(
        "morphology/dilate.comp",
        ceil_div(out.size, plan.threads),
        reads={"bits": bits, "runs": runs, "mask": plan.contiguous(mask or bits)},
        writes={"result": out},
        values={
            **row_values(bits, runs, width),
            "masked": int(mask is not None),
            "invert": word_mask(erodes),
            "border": word_mask(border),
        },
        defines={"LEADING": runs.shape[1] - 2},
        cost=out.size * (8 + 32 * count),
    )
