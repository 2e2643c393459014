"""Operators that only move or make values: copies, casts, fills and reads of a part."""

from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import Shape
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.operator import STORAGES
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import assign, cast
from vkarray._runtime.device import Device, narrowed
from vkarray._storage.kinds import Storage
from vkarray._tensor.tensor import VkTensor


def _copy_result(x: VkTensor, *, storage: str | None = None) -> Result:
    return Result(x.shape, x.dtype, storage, scalar=False)


def _astype_result(x: VkTensor, *, dtype: DType, storage: str | None = None) -> Result:
    return Result(x.shape, dtype, storage, scalar=False)


def _full_result(
    _value: object, *, shape: Shape, dtype: DType, storage: str, device: Device
) -> Result:
    return Result(shape, dtype, storage, device, scalar=False)


def _element_result(x: VkTensor, _offset: int) -> Result:
    return Result((), x.dtype)


def _window_result(x: VkTensor, *, shape: Shape, strides: Shape) -> Result:
    return Result(shape, x.dtype, Storage.BUFFER, scalar=False)


copy = define("vkarray::copy", result=_copy_result, elementwise=True)
astype = define("vkarray::astype", result=_astype_result, elementwise=True)
full = define("vkarray::full", result=_full_result, elementwise=True)
# These two trust their offsets and strides. They read a texture without moving it.
element = define("vkarray::_element", result=_element_result, key_operand=0)
window = define("vkarray::_window", result=_window_result, key_operand=0)


@copy.kernel(*STORAGES, planned=True)
@astype.kernel(*STORAGES, planned=True)
def _copy(plan: Plan, out: Operand, x: Operand, **_: object) -> None:
    assign(plan, out, x)


@full.kernel(*STORAGES, planned=True)
def _full(plan: Plan, out: Operand, value: Scalar, **_: object) -> None:
    assign(plan, out, cast(value, out.dtype))


@element.kernel(*STORAGES, planned=True)
def _element(plan: Plan, out: Operand, x: Operand, offset: Scalar) -> None:
    raw = dtypes.raw(x.dtype)
    plan.launch(
        "core/element.comp",
        1,
        threads=1,
        reads={"x": x.bitcast(raw)},
        writes={"result": out.bitcast(raw)},
        values={"offset": offset.cast(narrowed(plan.device, dtypes.INT64))},
        cost=1,
    )


@window.kernel(*STORAGES, planned=True)
def _window(plan: Plan, out: Operand, x: Operand, *, shape: Shape, strides: Shape) -> None:
    assign(plan, out, x.view(shape, strides))
