"""`VkTensor`, the array type. Most of its methods call the other modules of this package."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Collection, Iterator
from types import GenericAlias, ModuleType
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vkarray._core import dtypes, shapes, transfer_guard
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._graph.tensors import TensorHooks, copy_fields, resolve, tensor_type
from vkarray._runtime.device import DeviceLike, as_device, narrow_dtype
from vkarray._tensor import (
    casts,
    cupy_methods,
    deferral,
    dlpack,
    host,
    indexing,
    masking,
    overrides,
    pickling,
    printing,
    rearranging,
    reinterpret,
    views,
)
from vkarray._tensor.base_ops import ops
from vkarray._tensor.flags import Flags
from vkarray._tensor.flat import FlatIterator
from vkarray._tensor.methods import Methods
from vkarray._tensor.operators import Operators
from vkarray._tensor.public_api import api, package

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class VkTensor(Operators, Methods):
    """An array on a Vulkan device. Make one with a function such as `vk.asarray`.

    Operators are checked at the call and run lazily; reading a value waits for them.

    >>> x = vk.asarray([[1, 2], [3, 4]], "float32")
    >>> print((x @ x).sum(axis=0))
    [22. 32.]
    """

    __slots__ = ()
    __module__ = "vkarray"
    __array_priority__ = 1.0  # above an ndarray's, and below those of the types that wrap arrays

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike | None = None,
        buffer: Any = None,
        offset: SupportsIndex = 0,
        strides: Any = None,
        order: Any = None,
    ) -> None:
        """NumPy's `ndarray(...)`: as `vk.empty`, or a copy of what a buffer on the host holds."""
        if buffer is None and strides is None:
            tensor = api.empty(shape, dtype, order)
        else:
            tensor = api.asarray(np.ndarray(shape, dtype, buffer, offset, strides, order))
        copy_fields(self, tensor)

    @property
    def shape(self) -> Shape:
        """The length of each axis. Assigning to it reshapes in place, if no copy is needed."""
        return resolve(self)._shape if self._type.masked else self._shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        views.rebind(self, views.reshape(self, shape, copy=False))

    @property
    def flags(self) -> Flags:
        """NumPy's flags, such as `c_contiguous` and `writeable`."""
        return Flags(self)

    @property
    def flat(self) -> FlatIterator[VkTensor]:
        """The elements in row-major order, to iterate over, index or assign to."""
        return FlatIterator(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    @property
    def T(self) -> VkTensor:
        """A view with the axes reversed."""
        return views.reverse_axes(self)

    @property
    def mT(self) -> VkTensor:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise ValueError(f"matrix_transpose: shape {self.shape} has fewer than two axes")
        return views.permute(self, [*range(self.ndim - 2), -1, -2])

    @property
    def real(self) -> VkTensor:
        """A view of the real parts, or the tensor itself if it is not complex."""
        return reinterpret.complex_part(self, 0)

    @real.setter
    def real(self, value: Any) -> None:
        reinterpret.set_complex_part(self, 0, value)

    @property
    def imag(self) -> VkTensor:
        """A view of the imaginary parts, or read-only zeros if the tensor is not complex."""
        return reinterpret.complex_part(self, 1)

    @imag.setter
    def imag(self, value: Any) -> None:
        dtypes.require_kind("imag", "a tensor whose imaginary part is set", self.dtype, "c")
        reinterpret.set_complex_part(self, 1, value)

    def view(self, dtype: DTypeLike | None = None, type: Any = None) -> VkTensor:
        """The same memory as another dtype. A texture moves to a Buffer.

        For a dtype of another size the last axis must be contiguous, and its length changes.
        """
        if inspect.isclass(dtype) and issubclass(dtype, VkTensor | np.ndarray):
            dtype, type = None, dtype
        if type is not None and type is not VkTensor:
            raise TypeError(f"view: a tensor's view is a VkTensor, and cannot be a {type!r}")
        return reinterpret.as_dtype(self, self.dtype if dtype is None else dtype)

    def to_storage(self, storage: str) -> VkTensor:
        """A copy in `storage`, or in its fall-back if it does not fit. No copy if already there.

        >>> x = vk.ones((4, 8, 8), "float32", storage="buffer")
        >>> print(x.to_storage("texture2d").storage)
        texture2d
        """
        return views.to_storage(self, storage)

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> VkTensor:
        """A copy on another device, made through the host. No copy if already there."""
        if stream is not None:
            raise ValueError(f"to_device: stream must be None, not {stream!r}")
        target = as_device("to_device", device)
        if target is self.device:
            return self
        return host.upload(VkTensor, "to_device", host.download(self), target, self.storage)

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> VkTensor:
        """See `vk.astype`. `casting` is NumPy's rule, and `order` may ask for "C" or "F"."""
        new_dtype = dtypes.as_native_dtype("astype", dtype)
        # Python's types leave the width open.
        if any(dtype is kind for kind in (int, float, complex)):
            new_dtype = narrow_dtype(self.device, new_dtype)
        if casting != "unsafe":
            casts.check_casting(self, new_dtype, casting)
        result = self if new_dtype == self.dtype and not copy else ops.astype(self, dtype=new_dtype)
        return self._keep_scalar(result if order == "K" else api.asarray(result, order=order))

    def _keep_scalar(self, copy: VkTensor) -> VkTensor:
        """If this tensor acts as a NumPy scalar and not a 0-d array, make `copy` do so too."""
        if self._type.scalar:
            copy._type = tensor_type(copy.device, copy.dtype, 0, whole=True, scalar=True)
        return copy

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> VkTensor:
        """See `vk.reshape`. The sizes may also be separate arguments."""
        sizes = shape[0] if len(shape) == 1 else shape
        if order == "C":
            return views.reshape(self, sizes, copy)
        return rearranging.reshape(self, sizes, order, copy)

    def ravel(self, order: str | None = "C") -> VkTensor:
        """The elements along one axis: a view if they are contiguous in `order`, else a copy."""
        return views.flatten("ravel", self, order, copy=False)

    def flatten(self, order: str | None = "C") -> VkTensor:
        """A copy of the elements along one axis."""
        return views.flatten("flatten", self, order, copy=True)

    def swapaxes(self, axis1: SupportsIndex, axis2: SupportsIndex) -> VkTensor:
        """A view with two axes exchanged."""
        return rearranging.swapaxes(self, axis1, axis2)

    def copy(self, order: str | None = "C") -> VkTensor:
        """A copy on the same device, whose elements are laid out in `order`."""
        return self._keep_scalar(
            ops.copy(self) if order == "C" else views.copy("copy", self, order)
        )

    def conj(self, out: VkTensor | None = None) -> VkTensor:
        """The complex conjugate. Without `out`, a tensor that is not complex gives itself."""
        if out is not None:
            return api.conj(self, out)
        return ops.conj(self) if self.dtype.kind == "c" else self

    conjugate = conj

    def fill(self, value: Any) -> None:
        """Set every element to one number."""
        if package.ndim(value):
            raise ValueError(f"fill: takes one number, not shape {package.shape(value)}")
        indexing.assign(self, value)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Give this tensor another shape, dropping elements at its end or adding zeros.

        If the size changes it gets new memory, and its views keep the old.
        """
        if shape and shape[0] is not None:
            rearranging.resize(self, shape[0] if len(shape) == 1 else shape)

    def byteswap(self, inplace: bool = False) -> VkTensor:
        """The elements, or each part of complex ones, with their bytes in reverse order."""
        swapped = rearranging.byteswap(self)
        return ops.copy.into(self, swapped) if inplace else swapped

    def setflags(
        self, write: bool | None = None, align: bool | None = None, uic: bool | None = None
    ) -> None:
        """Set `flags.writeable`. A tensor is always aligned, and never a copy to write back."""
        if uic or not (align or align is None):
            raise ValueError(f"setflags: a tensor cannot have align={align} and uic={uic}")
        if write is not None:
            self.flags.writeable = write

    def item(self, *index: Any) -> Any:
        """One element as a Python number: the only one, or that at a flat or a full index."""
        key = index[0] if len(index) == 1 else index
        if index and (position := shapes.as_ints("item", "the index", key)):
            return (self.flat[position[0]] if len(position) == 1 else self[position]).item()
        if self.size != 1:
            raise ValueError(f"item: shape {self.shape} does not hold exactly one element")
        return host.item(self)

    def to_numpy(self) -> NDArray[Any]:
        """A copy on the host, as `np.asarray` gives. Matplotlib calls this method.

        >>> vk.arange(3, dtype="int32").to_numpy()
        array([0, 1, 2], dtype=int32)
        """
        return host.download(self)

    def get(
        self, stream: Any = None, order: str = "C", out: Any = None, blocking: bool = True
    ) -> NDArray[Any]:
        """CuPy's name for `to_numpy`. It fills `out` if given, and always waits for the copy.

        >>> vk.arange(3, dtype="int32").get()
        array([0, 1, 2], dtype=int32)
        """
        return cupy_methods.get(self, order, out)

    def set(self, arr: NDArray[Any], stream: Any = None) -> None:
        """Overwrite this tensor with a NumPy array of the same shape and dtype, as in CuPy.

        >>> x = vk.zeros(2, dtype="float32")
        >>> x.set(np.float32([1, 2]))
        >>> print(x)
        [1. 2.]
        """
        cupy_methods.set_from(self, arr)

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers. This waits for the device."""
        return host.download(self).tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        """The elements as bytes in native byte order. This waits for the device."""
        return host.download(self.flatten(order) if order != "C" else self).tobytes()

    def tofile(self, fid: Any, sep: str = "", format: str = "%s") -> None:
        """Write the elements in row-major order: as bytes, or as text if `sep` is given."""
        host.download(self).tofile(fid, sep, format)

    def bit_count(self) -> int:
        """How many bits are set in the magnitude of a 0-d integer."""
        return int(self._number("bit_count", "iu")).bit_count()

    def is_integer(self) -> bool:
        """Whether a 0-d tensor is a whole number."""
        return float(self._number("is_integer")).is_integer()

    def as_integer_ratio(self) -> tuple[int, int]:
        """A 0-d tensor's exact value, as a fraction in lowest terms."""
        numerator, denominator = self._number("as_integer_ratio").as_integer_ratio()
        return numerator, denominator

    def _number(self, op: str, kinds: str = "biuf") -> Any:
        """A 0-d tensor as a Python number. Its dtype must be of one of NumPy's `kinds`."""
        if self._type.rank:
            raise TypeError(f"{op}: only a 0-d tensor is a number, but the shape is {self.shape}")
        if self._type.dtype.kind not in kinds:
            dtypes.require_kind(op, "the tensor", self._type.dtype, kinds)
        return host.item(self, is_index=op == "index")

    def __bool__(self) -> bool:
        if self._type.rank and self.size != 1:
            raise ValueError(f"bool: shape {self.shape} is ambiguous; use vk.any or vk.all")
        return bool(host.item(self))

    def __int__(self) -> int:
        return int(self._number("int"))

    def __index__(self) -> int:
        return int(self._number("index", "iu"))

    def __float__(self) -> float:
        return float(self._number("float"))

    def __complex__(self) -> complex:
        return complex(self._number("complex", "biufc"))

    def __round__(self, ndigits: int | None = None) -> Any:
        number = self._number("round")
        # NumPy's scalars round 0.15 up, where Python rounds it down.
        return round(number if self.dtype.kind == "b" else self.dtype.type(number), ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def __hash__(self) -> int:
        return hash(self._number("hash", "biufc"))

    def __format__(self, spec: str) -> str:
        if spec:
            return format(self._number("format", "biufc"), spec)
        return str(self) if self.shape else format(host.download(self)[()])

    def __repr__(self) -> str:
        return printing.as_repr(self)

    def __str__(self) -> str:
        return printing.as_str(self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len: a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[VkTensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any, /) -> bool:
        equal: Any = self == value
        return bool(ops.any(equal) if isinstance(equal, VkTensor) else np.asarray(equal).any())

    def __class_getitem__(cls, parameters: Any, /) -> GenericAlias:
        return GenericAlias(cls, parameters)

    __getitem__ = indexing.getitem
    __setitem__ = indexing.setitem

    def __delitem__(self, key: Any, /) -> NoReturn:
        raise ValueError("cannot delete a tensor's elements")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("__array__: a tensor reaches the host only as a copy")
        transfer_guard.check_conversion("__array__", self.shape, sys._getframe(1))
        # `as_strided` will apply strides that its caller took from the tensor, so keep those valid.
        if sys._getframe(1).f_code is np.lib.stride_tricks.as_strided.__code__:
            return host.download_strided(self)
        return np.asarray(host.download(self), dtype)

    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: bool = False, /
    ) -> VkTensor:
        """A result that was computed from this tensor on the host, as a tensor on its device."""
        result: VkTensor = api.asarray(array, device=self.device)
        return result[()] if return_scalar and not result.ndim else result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return overrides.call_ufunc(ufunc, method, args, options)

    @property
    def __pandas_priority__(self) -> int | None:
        return deferral.pandas_priority(self.dtype, sys._getframe(1))

    def __array_function__(
        self, function: Any, types: Collection[type], args: tuple[Any, ...], options: dict[str, Any]
    ) -> Any:
        return overrides.call_function(function, types, args, options)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"__array_namespace__: {api_version!r} is none of {API_VERSIONS}")
        return package  # type: ignore[no-any-return]

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule of a copy on the host. Asking for anything else is a `BufferError`."""
        transfer_guard.check_conversion("__dlpack__", self.shape, sys._getframe(1))
        return dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[dlpack.DeviceType, int]:
        return dlpack.DeviceType.VULKAN, self.device.index

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes  # Dask schedules by this size

    def __copy__(self) -> VkTensor:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> VkTensor:
        return self.copy()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return pickling.reduce_ex(self, int(protocol))

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if pickling.refuse_use_if_forked(self):
            return
        restored = pickling.restore(state)
        copy_fields(self, restored)


# The lower layers cannot import this module, so they reach it through these hooks.
TensorHooks.cls = VkTensor
TensorHooks.from_host = functools.partial(dlpack.upload, VkTensor)
TensorHooks.call_masked = masking.call
deferral.plain_types.add(VkTensor)
