"""Connected components of packed images by union-find, and the bounding boxes of labels.

The nodes are horizontal segments rather than pixels. `joined` says whether neighbours in a row are
connected, and `runs` lists the other connections, as shaders/morphology/unite.comp describes.
The number of launches does not depend on the components' shapes.
"""

from vkarray._compiler.constants import Value
from vkarray._compiler.expression import coordinate, index_dtype
from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Literal
from vkarray._kernels.morphology.packed import packed_like, quad_grid, row_values, word_mask
from vkarray._kernels.reduce.engine import total
from vkarray._kernels.scan.operators import scan
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor


def _label_result(bits: VkTensor, runs: VkTensor, *, width: int, joined: bool) -> list[Result]:
    shapes = (*bits.shape[:-1], width), (1,)
    return [Result(shape, dtypes.INT32, Storage.BUFFER) for shape in shapes]


def _boxes_result(labels: VkTensor, *, count: int) -> Result:
    return Result((count, labels.ndim, 2), dtypes.UINT32, Storage.BUFFER)


# Takes a result of `pack_rows`, and returns the labels and their number. The image must have fewer
# than 2^31 pixels, so that the nodes can be numbered in 32 bits.
label_rows = define("vkarray::_label_rows", result=_label_result)
# Returns the components that have a pixel in `seeds`.
flood_rows = define("vkarray::_flood_rows", result=packed_like)
# Returns the table that shaders/morphology/boxes.comp describes.
bounding_boxes = define("vkarray::_bounding_boxes", result=_boxes_result)


def _forest(
    plan: Plan, reads: dict[str, Operand], width: int, joined: bool
) -> tuple[Operand, dict[str, Value]]:
    """Build the forest from the operands of unite.comp. Return it with forest.glsl's values."""
    bits, runs = reads["bits"], reads["runs"]
    max_segments = ceil_div(min(width, 32), 2 if joined else 1)
    slot_bits = (max_segments - 1).bit_length()
    parents = plan.temporary((bits.size + 1 << slot_bits,), dtypes.UINT32)
    plan.copy(parents, coordinate(0, 1, index_dtype(parents.size)))
    values: dict[str, Value] = {"joined": word_mask(joined), "slot_bits": slot_bits}
    plan.launch(
        "morphology/unite.comp",
        ceil_div(bits.size, plan.threads),
        reads=reads,
        writes={"parents": parents},
        values={**row_values(bits, runs, width), **values},
        defines={"LEADING": runs.shape[1] - 2},
        cost=parents.size * 32 * (1 + runs.shape[0]),
    )
    return parents, {**values, "total": bits.size}


@label_rows.kernel("buffer", planned=True)
def _label_rows(
    plan: Plan, outs: list[Operand], bits: Operand, runs: Operand, *, width: int, joined: bool
) -> None:
    labels, count = outs
    parents, values = _forest(plan, {"bits": bits, "runs": runs}, width, joined)
    roots = plan.temporary((bits.size,), dtypes.UINT32)
    counts, ends = (plan.temporary((bits.size,), dtypes.INT32) for _ in range(2))
    plan.launch(
        "morphology/roots.comp",
        ceil_div(bits.size, plan.threads),
        reads={"bits": bits},
        writes={"parents": parents, "roots": roots, "counts": counts},
        values=values,
    )
    scan(plan, ends, counts, 0, total(ends.dtype))
    plan.copy(count, ends.narrow(0, ends.size - 1, 1))
    groups, grid = quad_grid(plan, labels)
    plan.launch(
        "morphology/label.comp",
        groups,
        reads={"bits": bits, "roots": roots, "ends": ends},
        writes={"parents": parents, "result": labels},
        values={**values, **grid},
    )


@flood_rows.kernel("buffer", planned=True)
def _flood_rows(
    plan: Plan,
    out: Operand,
    bits: Operand,
    runs: Operand,
    seeds: Operand,
    *,
    width: int,
    joined: bool,
) -> None:
    bits = plan.contiguous(bits)
    reads = {"bits": bits, "runs": runs, "seeds": plan.contiguous(seeds)}
    parents, values = _forest(plan, reads, width, joined)
    plan.launch(
        "morphology/flood.comp",
        ceil_div(bits.size, plan.threads),
        reads={"bits": bits},
        writes={"parents": parents, "result": out},
        values={**values, "width": width, "words": Divisor(bits.shape[-1])},
    )


@bounding_boxes.kernel("buffer", planned=True)
def _bounding_boxes(plan: Plan, out: Operand, labels: Operand, *, count: int) -> None:
    plan.copy(out, Literal(0, out.dtype))
    plan.launch(
        "morphology/boxes.comp",
        ceil_div(labels.size, plan.threads),
        reads={"labels": plan.contiguous(labels)},
        writes={"boxes": out},
        values={"total": labels.size, "count": count, "sizes": tuple(map(Divisor, labels.shape))},
        defines={"RANK": labels.ndim},
    )
