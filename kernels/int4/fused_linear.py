"""The int4 linear with an RMS norm before it, SwiGLU after it, or both.

For a single row these run inside the GEMV, because a dependent dispatch would take longer than
they do. For more rows they are separate steps.
"""

from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import apply, assign
from vkarray._kernels.int4.linear import is_single_row, linear_result, multiply
from vkarray._kernels.nn.layer_norm import normalize_rms
from vkarray._kernels.nn.parameters import check_parameters
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor


def _result(
    x: VkTensor,
    nibbles: VkTensor,
    coefficients: VkTensor,
    bias: object,
    norm_weight: VkTensor | None,
    _eps: float,
    *,
    form: tuple[int, int],
    swiglu: bool,
) -> Result:
    *leading, outputs = linear_result(x, nibbles, coefficients, bias, form=form).shape
    check_parameters("linear_int4", x.shape[-1], f"x has shape {x.shape}", norm_weight=norm_weight)
    if swiglu and outputs % 2:
        raise ValueError(
            f"linear_int4: the weight has shape {(outputs, form[0])}, "
            "but swiglu needs an even number of rows"
        )
    return Result((*leading, outputs // 2 if swiglu else outputs), x.dtype)


fused_linear = define(
    "vkarray::fused_linear_int4", result=_result, key_operand=1, weights=(1, 2, 3, 4)
)


@fused_linear.kernel(Storage.TEXTURE_2D, Storage.BUFFER, planned=True)
def _fused_linear(
    plan: Plan,
    out: Operand,
    x: Operand,
    nibbles: Operand,
    coefficients: Operand,
    bias: Operand | None,
    norm_weight: Operand | None,
    eps: Scalar,
    *,
    form: tuple[int, int],
    swiglu: bool,
) -> None:
    weight, outputs, half = (nibbles, coefficients, bias), nibbles.shape[0], out.shape[-1]
    norm = (norm_weight, eps) if norm_weight and x.size else None
    if norm and not is_single_row(plan, x):
        normalized = plan.temporary(x.shape, x.dtype)
        normalize_rms(plan, normalized, plan.contiguous(x), *norm)
        x, norm = normalized, None
    # The GEMV loads the coefficients of four rows at once, so the second half must start at such.
    if not swiglu or (is_single_row(plan, x) and half % 4 == 0):
        multiply(plan, out, x, *weight, form=form, norm=norm, swiglu=swiglu)
        return
    both = plan.temporary((*x.shape[:-1], outputs), x.dtype)
    multiply(plan, both, x, *weight, form=form, norm=norm)
    gate, up = (both.narrow(x.ndim - 1, start, half) for start in (0, half))
    assign(plan, out, apply(plan, "multiply", apply(plan, "silu", gate), up))
