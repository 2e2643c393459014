"""Group-quantised int4 weights, and the linear layer that uses them."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vkarray._api.arguments import TensorLike, as_tensor, as_tensors
from vkarray._api.array_manipulation.joining import concat
from vkarray._api.nn.arguments import as_nonnegative_float
from vkarray._api.selection.indexing import take
from vkarray._core import dtypes
from vkarray._core.dtypes import FLOAT16, FLOAT32, UINT8
from vkarray._dispatch.operator import recent_signature
from vkarray._kernels.int4 import packing
from vkarray._kernels.int4.fused_linear import fused_linear
from vkarray._kernels.int4.layout import GROUP_SIZES, Geometry
from vkarray._kernels.int4.linear import linear
from vkarray._runtime.device import Device
from vkarray._storage.kinds import Storage, as_preference
from vkarray._tensor import host, pickling
from vkarray._tensor.tensor import VkTensor

__all__ = ["Int4Weight", "linear_int4", "quantize_int4"]

# The newest pickle format that this version reads.
_FORMAT = 2


class HostInt4(NamedTuple):
    """An int4 weight on the host, in PyTorch's tinygemm format. Pickles and files use it."""

    packed: NDArray[Any]  # uint8 of shape (N, ceil(K / 2)), with two columns in each byte
    scales_and_zeros: NDArray[Any]  # of shape (groups, N, 2)
    features: int  # K; `packed` alone cannot tell whether it is odd
    group_size: int
    column_order: NDArray[Any] | None = None  # for each packed column, its index in the matrix


class Int4Weight:
    """An immutable matrix of shape (N, K), stored on the device with four bits per element.

    Each row is divided into groups of `group_size`, of which the last may be short. A weight is
    `scale * q + offset`, with its group's scale and offset and an integer q from -8 to 7. Make one
    with `quantize_int4` or `Int4Weight.from_packed`.

    >>> w = vk.nn.quantize_int4(np.ones((2, 64), "float32"), group_size=32)
    >>> w.shape, w.group_size
    ((2, 64), 32)
    >>> w.dequantize()[0, :3].tolist()
    [1.0, 1.0, 1.0]
    """

    __slots__ = ("__weakref__", "_coefficients", "_form", "_nibbles", "_order")
    __module__ = "vkarray.nn"

    # kernels/int4/layout.py describes the layout of these two.
    _nibbles: VkTensor  # the 4-bit values
    _coefficients: VkTensor  # each group's scale and offset
    _form: tuple[int, int]  # K and the group size
    # In GPTQ, the columns of a group can be scattered over the row. They are then stored group by
    # group, and stored column j is column `_order[j]` of the matrix.
    _order: VkTensor | None

    def __init__(self, *_: object, **__: object) -> None:
        raise TypeError("Int4Weight: make one with vk.nn.quantize_int4 or Int4Weight.from_packed")

    @classmethod
    def from_packed(
        cls,
        packed: TensorLike,
        scales_and_zeros: TensorLike,
        group_size: int,
        storage: str | None = "auto",
    ) -> Self:
        """A copy of a weight in the tinygemm form of PyTorch and ExecuTorch.

        `packed` is uint8 of shape (N, K / 2), with each even column in the high nibble.
        `scales_and_zeros` has shape (ceil(K / group_size), N, 2), and a weight is
        `(nibble - 8) * scale + zero`. Scales and zeros of float16 or float32 are kept exactly, and
        float64 is rounded to float32. One that is not finite raises `ValueError`.
        `group_size` and `storage` are as in `quantize_int4`.
        """
        op = "Int4Weight.from_packed"
        group_size, preference = _as_group_size(op, group_size), _as_preference(op, storage)
        packed_bytes, scales_zeros = as_tensors(op, packed, scales_and_zeros)
        if packed_bytes.dtype != UINT8:
            raise TypeError(f"{op}: packed has dtype {packed_bytes.dtype}, but must be uint8")
        if packed_bytes.ndim != 2:
            raise ValueError(f"{op}: packed has shape {packed_bytes.shape}, but must be (N, K / 2)")
        geometry = Geometry(packed_bytes.shape[0], 2 * packed_bytes.shape[1], group_size)
        self = object.__new__(cls)
        self._load(op, geometry, packed_bytes, scales_zeros, preference)
        return self

    @classmethod
    def concat(cls, weights: Iterable[Int4Weight], storage: str | None = "auto") -> Self:
        """Stack the rows of `weights` without rounding, so that one product computes them all.

        They must have the same K, group size and column order (which a GPTQ file can set), or
        `ValueError` is raised. `storage` is as in `quantize_int4`.
        """
        op = "Int4Weight.concat"
        preference, parts = _as_preference(op, storage), _check_concat(op, weights)
        packed_bytes = concat([part._unpacked() for part in parts])
        scales_zeros = concat([part._coefficients[:, : part.shape[0]] for part in parts], axis=1)
        self = object.__new__(cls)
        self._load(
            op, Geometry(len(packed_bytes), *parts[0]._form), packed_bytes, scales_zeros, preference
        )
        self._order = parts[0]._order
        return self

    def _load(
        self,
        op: str,
        geometry: Geometry,
        packed_bytes: VkTensor,
        scales_zeros: VkTensor,
        preference: str,
    ) -> None:
        """Initialise from the tinygemm format. `preference` is the storage to use if it fits."""
        dtypes.require_kind(op, "scales_and_zeros", scales_zeros.dtype, "f")
        expected = geometry.groups, geometry.outputs, 2
        if scales_zeros.shape != expected:
            raise ValueError(
                f"{op}: scales_and_zeros has shape {scales_zeros.shape}, but packed of shape "
                f"{packed_bytes.shape} in groups of {geometry.group_size} needs {expected}"
            )
        if scales_zeros.device is not packed_bytes.device:
            raise ValueError(
                f"{op}: packed is on {packed_bytes.device} and "
                f"scales_and_zeros on {scales_zeros.device}"
            )
        self._fill(
            geometry,
            packed_bytes,
            _make_coefficients(op, geometry, scales_zeros, fit=False),
            preference,
        )

    def _fill(
        self, geometry: Geometry, source: VkTensor, coefficients: VkTensor, preference: str
    ) -> None:
        """Initialise from `source`, which is a float matrix or bytes in the tinygemm format."""
        self._nibbles = packing.pack(source, coefficients, geometry=geometry, storage=preference)
        self._coefficients = coefficients
        self._form = geometry.features, geometry.group_size
        self._order = None

    @property
    def _geometry(self) -> Geometry:
        return Geometry(*self.shape, self.group_size)

    @property
    def shape(self) -> tuple[int, int]:
        """(N, K): the numbers of output and input features."""
        return self._nibbles.shape[0], self._form[0]

    @property
    def group_size(self) -> int:
        """How many weights of a row share a scale and an offset."""
        return self._form[1]

    @property
    def storage(self) -> Storage:
        """Where the 4-bit values are held. Scales and offsets are always in a Buffer."""
        return self._nibbles.storage

    @property
    def device(self) -> Device:
        """The device that holds the weight."""
        return self._nibbles.device

    def dequantize(self) -> VkTensor:
        """A new float32 tensor of shape (N, K), with the values that `linear_int4` uses."""
        preference = as_preference("dequantize", None)
        values: VkTensor = packing.dequantize(
            self._nibbles, self._coefficients, geometry=self._geometry, storage=preference
        )
        return self._in_column_order(values)

    def _in_column_order(self, rows: VkTensor) -> VkTensor:
        """Undo the column permutation of dequantised `rows` of shape (..., K)."""
        return rows if self._order is None else take(rows, self._order.argsort(), axis=-1)

    def __repr__(self) -> str:
        return (
            f"Int4Weight(shape={self.shape}, group_size={self.group_size}, "
            f"storage={self.storage.value!r})"
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _unpacked(self) -> VkTensor:
        """The packed bytes in the tinygemm format."""
        packed_bytes: VkTensor = packing.unpack(
            self._nibbles, self._coefficients, geometry=self._geometry
        )
        return packed_bytes

    def _to_host(self) -> HostInt4:
        scales_zeros = host.download(self._coefficients)[:, : self.shape[0]]
        order = None if self._order is None else host.download(self._order)
        return HostInt4(host.download(self._unpacked()), scales_zeros, *self._form, order)

    def _from_host(self, op: str, host_weight: HostInt4, storage: str | None) -> Self:
        packed, features, order = host_weight.packed, host_weight.features, host_weight.column_order
        if packed.dtype != UINT8 or packed.shape[1:] != ((features + 1) // 2,):
            raise ValueError(
                f"{op}: packed is {packed.dtype} of shape {packed.shape}, but {features} columns "
                f"need uint8 of shape (N, {(features + 1) // 2})"
            )
        if features < 0:
            raise ValueError(f"{op}: a weight cannot have {features} columns")
        if order is not None and not np.array_equal(np.sort(order), np.arange(features)):
            raise ValueError(f"{op}: column_order is no permutation of {features} columns")
        geometry = Geometry(len(packed), features, _as_group_size(op, host_weight.group_size))
        packed_bytes, scales_zeros = as_tensors(op, packed, host_weight.scales_and_zeros)
        self._load(op, geometry, packed_bytes, scales_zeros, _as_preference(op, storage))
        if order is not None:
            self._order = host.upload(
                VkTensor, op, order, self.device, Storage.BUFFER, dtypes.INT32
            )
        return self

    def __getstate__(self) -> dict[str, Any]:
        packed, scales_zeros, _, _, order = self._to_host()
        state = {
            "format": 1,
            "shape": self.shape,
            "group_size": self.group_size,
            "packed": packed.tobytes(),
            "dtype": scales_zeros.dtype.name,
            "scales_and_zeros": scales_zeros.astype(scales_zeros.dtype.newbyteorder("<")).tobytes(),
            "storage": self.storage.value,  # a preference only
        }
        # A new format number, because a reader of format 1 would silently ignore the order.
        if order is not None:
            state |= {"format": 2, "column_order": order.astype("<i4").tobytes()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if pickling.refuse_use_if_forked(self):
            return
        with pickling.reading("Int4Weight", state, _FORMAT):
            op, (outputs, features) = "unpickle", state["shape"]
            packed_bytes = pickling.array_of(
                state["packed"], "uint8", (outputs, (features + 1) // 2)
            )
            geometry = Geometry(outputs, features, _as_group_size(op, state["group_size"]))
            shape = geometry.groups, outputs, 2
            scales_zeros = pickling.array_of(state["scales_and_zeros"], state["dtype"], shape)
            order = None
            if state["format"] == 2 or "column_order" in state:
                order = pickling.array_of(state["column_order"], "int32", (features,))
            host_weight = HostInt4(packed_bytes, scales_zeros, features, geometry.group_size, order)
            self._from_host(op, host_weight, state["storage"])


def quantize_int4(
    weight: TensorLike,
    group_size: int = 128,
    storage: str | None = "auto",
    *,
    importance: TensorLike | None = None,
) -> Int4Weight:
    """Quantise a real floating matrix (N, K) to 16 evenly spaced levels per group of each row.

    `group_size` is 32, 64, 128 or 256, and need not divide K. No weight changes by more than a
    thirtieth of its group's range, up to float32 rounding, so a constant group is kept exactly.
    NaN, an infinity or a magnitude of 2**126 or more raises `ValueError`.

    `importance` has one number per column, ideally the mean square of that input to the layer. The
    levels are then fitted to reduce each group's `sum(importance * error**2)`, which is never
    larger than without it. A single weight may then change by more.

    The result is stored in Texture2D if it fits, and otherwise in a Buffer. `storage="buffer"` asks
    for a Buffer, "texture3d" also gives Texture2D, and `None` follows `vk.default_storage`.

    >>> w = vk.nn.quantize_int4([[0.0, 3.2, 7.9, 15.0]])
    >>> w.dequantize().tolist()
    [[0.0, 3.0, 8.0, 15.0]]
    """
    op = "quantize_int4"
    group_size, preference = _as_group_size(op, group_size), _as_preference(op, storage)
    matrix = as_tensor(op, weight)
    dtypes.require_kind(op, "weight", matrix.dtype, "f")
    if matrix.ndim != 2:
        raise ValueError(f"{op}: weight has shape {matrix.shape}, but must be a matrix (N, K)")
    geometry = Geometry(matrix.shape[0], matrix.shape[1], group_size)
    normalized = None if importance is None else _as_importance(op, importance, matrix)
    result = object.__new__(Int4Weight)
    result._fill(
        geometry, matrix, _make_coefficients(op, geometry, matrix, normalized, fit=True), preference
    )
    return result


def linear_int4(
    x: TensorLike,
    w: Int4Weight,
    bias: TensorLike | None = None,
    *,
    norm_weight: TensorLike | None = None,
    eps: float = 1e-6,
    swiglu: bool = False,
) -> VkTensor:
    """`x @ w.dequantize().T + bias`, without making the float matrix.

    `x` is float16 or float32 of shape (..., K), and `bias` is real of shape (N,). The result has
    shape (..., N) and the dtype of `x`. Products, sums and the bias are computed in float32 and
    rounded once at the end.

    With `norm_weight`, `x` is first replaced by `rms_norm(x, norm_weight, eps=eps)`. With `swiglu`,
    the result is `silu(gate) * up` of shape (..., N / 2), where `gate` and `up` are the two halves
    of the product. For a single row, neither adds a dispatch or a rounding to the dtype of `x`.

    >>> w = vk.nn.quantize_int4([[0.0, 3.0, 15.0]])
    >>> vk.nn.linear_int4(vk.ones(3, dtype="float32"), w).tolist()
    [18.0]
    """
    if not isinstance(w, Int4Weight):
        raise TypeError(
            f"linear_int4: w is a {type(w).__name__}, but must be an Int4Weight; "
            "make one with vk.nn.quantize_int4"
        )
    if w._order is not None:
        x = as_tensor("linear_int4", x, w.device)
        if x.shape[-1:] == w._order.shape:  # otherwise `linear` raises the shape error
            x = take(x, w._order, axis=-1)
            if norm_weight is not None and np.shape(norm_weight) == w._order.shape:
                norm_weight = take(as_tensor("linear_int4", norm_weight, w.device), w._order)
    nibbles, coefficients = w._nibbles, w._coefficients
    if norm_weight is not None or swiglu:
        if norm_weight is not None:
            norm_weight = as_tensor("linear_int4", norm_weight, w.device)
        eps = as_nonnegative_float("linear_int4", "eps", eps)
        operands = x, nibbles, coefficients, bias, norm_weight, eps
        return fused_linear(*operands, form=w._form, swiglu=bool(swiglu))  # type: ignore[no-any-return]
    # For one row of `x`, Python takes as long as the GPU, so `linear.__call__` is inlined here. It
    # looks up the cached plans for these argument types, and `key` must match the one it builds.
    x_type = x._type if type(x) is VkTensor else None
    bias_type = bias._type if type(bias) is VkTensor else type(bias)
    key = linear._id, False, x_type, nibbles._type, coefficients._type, bias_type, ("form", w._form)
    if signature := recent_signature(key):
        return signature.call(x, nibbles, coefficients, bias)  # type: ignore[no-any-return]
    return linear(x, nibbles, coefficients, bias, form=w._form)  # type: ignore[no-any-return]


def _as_importance(op: str, importance: TensorLike, matrix: VkTensor) -> VkTensor:
    """Check `importance` and upload it, divided by its maximum so that it fits in float32."""
    host_array = np.asarray(importance)
    dtypes.require_kind(op, "importance", host_array.dtype, "iuf")
    if host_array.shape != matrix.shape[1:]:
        raise ValueError(
            f"{op}: importance has shape {host_array.shape}, but needs a number for each column of "
            f"the weight (shape {matrix.shape})"
        )
    if (invalid := host_array[~(np.isfinite(host_array) & (host_array >= 0))]).size:
        raise ValueError(f"{op}: importance has {invalid[0]}, but must be finite and not negative")
    normalized = host_array / np.float64(host_array.max(initial=0) or 1)
    return host.upload(VkTensor, op, normalized.astype(FLOAT32), matrix.device, Storage.BUFFER)


def _check_concat(op: str, weights: Iterable[Int4Weight]) -> list[Int4Weight]:
    parts = list(weights) if isinstance(weights, Iterable) else []
    if not isinstance(weights, Iterable) or not all(isinstance(w, Int4Weight) for w in parts):
        type_names = [type(part).__name__ for part in parts] or type(weights).__name__
        raise TypeError(f"{op}: takes a sequence of Int4Weights, not {type_names}")
    if not parts:
        raise ValueError(f"{op}: needs at least one weight")
    first, *others = parts
    for other in others:
        if other.device is not first.device:
            raise ValueError(f"{op}: the weights are on {first.device} and {other.device}")
        if other._form != first._form:
            raise ValueError(f"{op}: {first} and {other} differ in their columns or group size")
    orders = {None if w._order is None else host.download(w._order).tobytes() for w in parts}
    if len(orders) > 1:
        raise ValueError(f"{op}: the weights {parts} hold their columns in different orders")
    return parts


def _as_group_size(op: str, group_size: Any) -> int:
    try:
        size = operator.index(group_size)
    except TypeError:
        raise TypeError(f"{op}: group_size {group_size!r} is not an integer") from None
    if size not in GROUP_SIZES:
        raise ValueError(f"{op}: group_size {size} must be one of {GROUP_SIZES}")
    return size


def _as_preference(op: str, storage: str | None) -> Storage:
    """A matrix never uses Texture3D, which would only have lower size limits."""
    return Storage.BUFFER if as_preference(op, storage) == Storage.BUFFER else Storage.TEXTURE_2D


def _make_coefficients(
    op: str, geometry: Geometry, source: VkTensor, importance: VkTensor | None = None, *, fit: bool
) -> VkTensor:
    """The scales and offsets: in float16 if that is precise enough for all groups, else float32.

    With `fit`, they are fitted to the float matrix `source`. Otherwise `source` already holds them.
    """
    coefficients: VkTensor
    for dtype in (FLOAT16, FLOAT32):
        coefficients, status = packing.make_coefficients(
            source, importance, geometry=geometry, dtype=dtype, fit=fit
        )
        # The first is N minus the first invalid row, or 0 if all rows are valid.
        rows_from_invalid, too_coarse = status.tolist()
        if rows_from_invalid:
            raise ValueError(
                f"{op}: {'weight' if fit else 'scales_and_zeros'} (shape {source.shape}) has NaN, "
                f"an infinity or a value too near the limit of float32 "
                f"for row {geometry.outputs - rows_from_invalid}"
            )
        if not too_coarse:
            break
    return coefficients
