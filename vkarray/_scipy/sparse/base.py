"""What all sparse matrices have: construction, attributes, conversions and pickling."""

from __future__ import annotations

import math
from collections.abc import Callable
from types import GenericAlias
from typing import Any, ClassVar, NoReturn, Self

from numpy.typing import DTypeLike

import vkarray as vk
from vkarray._api.operands import in_place, require_choice, require_vector, with_shape
from vkarray._core import shapes
from vkarray._core.dtypes import DType
from vkarray._core.nesting import nested_map
from vkarray._core.shapes import Shape, ShapeLike
from vkarray._graph import recording
from vkarray._graph.memo import Dependents
from vkarray._runtime.device import Device
from vkarray._scipy.modules import import_scipy
from vkarray._scipy.sparse import arguments, structure
from vkarray._scipy.sparse.arguments import Contents
from vkarray._scipy.sparse.entries import Entries, index_dtype
from vkarray._tensor import pickling
from vkarray._tensor.tensor import VkTensor

_PICKLE_FORMAT = 1
_FORMAT_NAMES = {
    "csr": "Compressed Sparse Row",
    "csc": "Compressed Sparse Column",
    "coo": "COOrdinate",
}
# The public classes, by format and by whether they are matrices as opposed to arrays.
CLASSES: dict[tuple[str, bool], Any] = {}


def converted(contents: Contents, format: str) -> Contents:
    """The contents in `format`. As in SciPy, compressing coordinates sums their duplicates."""
    entries, swapped, is_vector = contents
    if format == "coo":
        if not entries.pattern.compressed:
            return contents
        return Contents(structure.expand(entries, swapped), False, is_vector)
    result = structure.compress(entries, swapped != (format == "csc"))
    if not entries.pattern.compressed:
        result = structure.sum_duplicates(result)
    return Contents(result, format == "csc", is_vector)


def wrap(op: str, contents: Contents, format: str, is_matrix: bool) -> Any:
    """An instance of the public class for `format`."""
    result = object.__new__(CLASSES[arguments.as_format(op, format), is_matrix])
    result._hold(op, contents)
    return result


class SparseBase:
    __array_priority__ = 101.0  # above those of tensors and of NumPy's and SciPy's arrays
    _format: ClassVar[str]
    _is_matrix: ClassVar[bool]
    _held: tuple[Entries, Dependents, tuple[VkTensor, ...]]
    _swapped: bool
    _shape: Shape
    maxprint = 50

    def __init__(
        self,
        arg1: Any,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        copy: bool = False,
        *,
        maxprint: int | None = None,
    ) -> None:
        op = type(self).__name__
        wanted = None if shape is None else arguments.as_sparse_shape(op, shape)
        if isinstance(arg1, SparseBase):
            contents = arg1._contents(op)
        else:
            if self._is_matrix and arguments.is_scalar(arg1):
                arg1 = vk.reshape(arg1, (1, 1))
            contents = arguments.read_contents(op, self._format, arg1, wanted, dtype)
        entries, swapped, is_vector = contents
        entries = entries.copy() if copy else entries
        self._hold(op, Contents(entries, swapped, is_vector and not self._is_matrix))
        if dtype is not None:  # as in SciPy, another matrix's duplicates are summed before the cast
            self.data = arguments.as_values(op, self.data, self.device, dtype)
        if wanted not in (None, self._shape):
            raise ValueError(f"{op}: shape is {wanted}, but the matrix has shape {self._shape}")
        if maxprint is not None:
            self.maxprint = maxprint

    @property
    def _entries(self) -> Entries:
        entries, dependents, _ = self._held
        if recording.recorders and (recorder := recording.current()):
            dependents.note(recorder)
        return entries

    @_entries.setter
    def _entries(self, entries: Entries) -> None:
        """Captures that used the old arrays are recorded again, so that they use the new ones."""
        if held := self.__dict__.get("_held"):
            if held[0] is entries:
                return
            held[1].expire(spared=recording.current())
        # `capture` finds the tensors here, and so notices a function that itself replaces them.
        tensors = entries.data, entries.pattern.major, entries.pattern.minor
        self._held = entries, Dependents(), tensors

    def _hold(self, op: str, contents: Contents) -> None:
        if contents.is_vector and self._format == "csc":
            raise ValueError(f"{op}: the CSC format needs two axes, but the array has one")
        self._entries, self._swapped, is_vector = converted(contents, self._format)
        shape = arguments.as_2d(self._entries.pattern.shape, self._swapped)
        self._shape = shape[1:] if is_vector else shape

    def _contents(self, op: str) -> Contents:
        """Every operation starts here or at `checked`, since the user may have changed indices."""
        return Contents(self._entries.checked(op), self._swapped, len(self._shape) == 1)

    def _triplets(self, op: str) -> tuple[VkTensor, VkTensor, VkTensor]:
        return self._entries.checked(op).triplets(self._swapped)

    def _canonical(self, op: str) -> Entries:
        """The entries with no duplicates, in this matrix's orientation."""
        return structure.sum_duplicates(self._entries.checked(op))

    def _like(self, entries: Entries) -> Self:
        """A matrix of this class and orientation."""
        result = object.__new__(type(self))
        result._hold("sparse", Contents(entries, self._swapped, len(self._shape) == 1))
        return result

    def _map(self, op: str, function: Callable[[VkTensor], Any], *, linear: bool = False) -> Self:
        """A function of each value. Unless it is `linear`, duplicates are summed first."""
        entries = self._entries.checked(op) if linear else self._canonical(op)
        return self._like(Entries(function(entries.data), entries.pattern.copy()))

    @classmethod
    def __class_getitem__(cls, item: Any) -> GenericAlias:
        return GenericAlias(cls, item)

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes: 2, or 1 for a sparse vector."""
        return len(self._shape)

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._entries.data.dtype

    @property
    def device(self) -> Device:
        """The device that holds the matrix."""
        return self._entries.data.device

    @property
    def format(self) -> str:
        """One of "csr", "csc" and "coo"."""
        return self._format

    @property
    def nnz(self) -> int:
        """The number of stored values, which counts explicit zeros and duplicates."""
        return self._entries.data.size

    size = nnz

    @property
    def data(self) -> VkTensor:
        """The stored values. They may be changed in place or replaced."""
        return self._entries.data

    @data.setter
    def data(self, values: Any) -> None:
        if values is not self._entries.data:
            data = arguments.as_values("data", values, self.device)
            require_vector("data", "the values", data)
            self._entries = Entries(data, self._entries.pattern)

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        """The matrix as "csr", "csc" or "coo". Without `copy` the two may share arrays."""
        if format is None or format == self._format:
            return self.copy() if copy else self
        if format in ("array", "dense"):
            return self.toarray()
        source = self.copy() if copy and format == "coo" else self  # the others get new arrays
        return wrap("asformat", source._contents("asformat"), format, self._is_matrix)

    def tocsr(self, copy: bool = False) -> Any:
        """The matrix in compressed rows. The duplicates of a COO matrix are summed."""
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        """The matrix in compressed columns. The duplicates of a COO matrix are summed."""
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool = False) -> Any:
        """The matrix as coordinates, in the order in which its entries are stored."""
        return self.asformat("coo", copy)

    def toarray(self, order: str | None = None, out: Any = None) -> Any:
        """The dense tensor, with duplicates summed. `out` must have this shape and dtype."""
        require_choice("toarray", "order", order and order.upper(), ("C", "F", None))
        if out is not None and order is not None:
            raise ValueError(f"toarray: order={order!r} cannot be given together with out")
        if out is not None and (out.shape, out.dtype) != (self._shape, self.dtype):
            raise ValueError(
                f"toarray: out is {out.dtype} of shape {out.shape}, "
                f"but must be {self.dtype} of shape {self._shape}"
            )
        by_columns = order.upper() == "F" if order else self._format == "csc"
        data, rows, columns = self._entries.checked("toarray").triplets(self._swapped != by_columns)
        shape = arguments.as_2d(self._shape, by_columns)
        dense = vk.zeros(shape, self.dtype, device=self.device, storage="buffer")
        if self._entries.pattern.memo.get("canonical"):
            dense[rows, columns] = data
        else:
            vk.add.at(dense, (rows, columns), data)
        dense = with_shape(dense.T if by_columns else dense, self._shape)
        if out is None:
            return dense
        with in_place("toarray", out, self.device) as target:
            target[...] = dense
        return out

    def todense(self, order: str | None = None, out: Any = None) -> Any:
        """The same as `toarray`. The result is a tensor, for the `_matrix` classes too."""
        return self.toarray(order, out)

    def _arrays(self) -> tuple[Any, ...]:
        """The constructor's tuple for this matrix."""
        raise NotImplementedError

    def to_scipy(self) -> Any:
        """A copy on the host, as SciPy's class of the same name."""
        self._entries.checked("to_scipy")  # SciPy's kernels trust their indices
        name = f"{self._format}_{'matrix' if self._is_matrix else 'array'}"
        arrays = nested_map(VkTensor.to_numpy, self._arrays())
        result = getattr(import_scipy("to_scipy", "sparse"), name)(arrays, shape=self._shape)
        if self._format == "coo" and not self._swapped:  # SciPy finds it out for the others
            result.has_canonical_format = bool(self._entries.pattern.memo.get("canonical"))
        return result

    def get(self) -> Any:
        """CuPy's name for `to_scipy`."""
        return self.to_scipy()

    def copy(self) -> Self:
        """A matrix that shares no array with this one."""
        return self._like(self._entries.checked("copy").copy())

    def astype(self, dtype: DTypeLike, casting: Any = "unsafe", copy: bool = True) -> Self:
        """The matrix with its values cast. As in SciPy, duplicates are summed after the cast."""
        target = arguments.value_dtype("astype", self.device, dtype)
        if target == self.dtype:
            return self.copy() if copy else self
        cast = self._map("astype", lambda x: x.astype(target, casting=casting), linear=True)
        return self._like(cast._canonical("astype"))

    def transpose(self, axes: Any = None, copy: bool = False) -> Any:
        """The transpose, on the same arrays unless `copy`. That of a CSR matrix is CSC."""
        reverse = (1, 0)[-self.ndim :]
        order = reverse if axes is None else shapes.as_axes("transpose", axes, self.ndim)
        can_keep_order = self._format == "coo" and not self._is_matrix
        if order != reverse and not (can_keep_order and order == (0, 1)):
            raise ValueError(f"transpose: axes {axes} do not reverse the {self.ndim} axes")
        source = self.asformat(None, copy)
        if order != (1, 0):
            return source
        format = {"csr": "csc", "csc": "csr", "coo": "coo"}[self._format]
        contents = Contents(source._entries, not self._swapped, False)
        return wrap("transpose", contents, format, self._is_matrix)

    @property
    def T(self) -> Any:
        """The transpose, on the same arrays."""
        return self.transpose()

    def reshape(self, *shape: Any, order: str = "C", copy: bool = False) -> Any:
        """The same elements in another shape, as COO unless the shape is unchanged."""
        new = shapes.infer_shape("reshape", self._shape, shape[0] if len(shape) == 1 else shape)
        require_choice("reshape", "order", order, ("C", "F"))
        if len(new) not in (2, 1 + self._is_matrix):
            raise ValueError(f"reshape: a {type(self).__name__} cannot have shape {new}")
        if new == self._shape:
            return self.asformat(None, copy)
        swap = order == "F"
        data, rows, columns = self._entries.checked("reshape").triplets(self._swapped != swap)
        rows = rows.astype(index_dtype(self.device, math.prod(new)))
        flat = rows * arguments.as_2d(self._shape, swap)[1] + columns
        height, width = arguments.as_2d(new, swap)
        entries = Entries.at(data.copy(), *vk.divmod(flat, max(width, 1)), (height, width))
        return wrap("reshape", Contents(entries, swap, len(new) == 1), "coo", self._is_matrix)

    def __len__(self) -> NoReturn:
        raise TypeError("len: is ambiguous for a sparse matrix; use shape[0] or nnz")

    def __bool__(self) -> bool:
        if math.prod(self._shape) != 1:
            raise ValueError(f"bool: is ambiguous for a sparse matrix of shape {self._shape}")
        return bool(self.toarray())

    def __repr__(self) -> str:
        kind = "matrix" if self._is_matrix else "array"
        return (
            f"<{_FORMAT_NAMES[self._format]} sparse {kind} of dtype '{self.dtype}'\n"
            f"\twith {self.nnz} stored elements and shape {self._shape}>"
        )

    def __str__(self) -> str:
        if not self.nnz:
            return repr(self)
        data, *coords = self._triplets("str")

        def lines(part: slice) -> list[str]:
            places = zip(*(x[part].tolist() for x in coords[-self.ndim :]), strict=True)
            return [f"  {at}\t{x!s}" for at, x in zip(places, data[part].to_numpy(), strict=True)]

        if self.nnz <= self.maxprint:
            shown = lines(slice(None))
        else:
            head, tail = self.maxprint // 2, self.nnz - (self.maxprint + 1) // 2
            shown = [*lines(slice(head)), "  :\t:", *lines(slice(tail, None))]
        return "\n".join([repr(self), "  Coords\tValues", *shown])

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _PICKLE_FORMAT, "shape": self._shape, "arrays": self._arrays()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not pickling.refuse_use_if_forked(self):
            with pickling.reading(type(self).__name__, state, _PICKLE_FORMAT):
                SparseBase.__init__(self, tuple(state["arrays"]), state["shape"])
