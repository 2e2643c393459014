"""Checks the index arrays of a sparse matrix. The next read on the host raises the error."""

from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core.shapes import ceil_div
from vkarray._dispatch.registry import define
from vkarray._runtime.device_errors import DeviceError

# Indices must be in `range(bound)`. With `is_indptr` they must instead go from 0 to `bound`, and
# never decrease. `name` starts the error message.
check_sparse_indices = define("vkarray::_check_sparse_indices", result=lambda x, **_: [])


@check_sparse_indices.kernel("buffer", planned=True)
def _check_sparse_indices(
    plan: Plan, _: list[Operand], x: Operand, *, bound: int, is_indptr: bool, name: str
) -> None:
    rule = (
        "must rise from 0 to the number of entries, {bound}, and never decrease"
        if is_indptr
        else "must be at least 0 and less than {bound}"
    )
    plan.launch(
        "sparse/check_indices.comp",
        ceil_div(x.size, plan.threads),
        reads={"x": plan.contiguous(x)},
        writes={},
        values={"count": x.size, "bound": bound, "is_indptr": int(is_indptr)},
        device_error=DeviceError(ValueError, f"{name} {rule}, but one is {{value}}"),
    )
