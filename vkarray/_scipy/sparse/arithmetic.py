"""The operators of sparse matrices: elementwise ones, and `@`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

import vkarray as vk
from vkarray._api.arguments import as_tensor
from vkarray._api.operands import as_viewable_buffer, cast_to
from vkarray._core import dtypes, shapes
from vkarray._core.shapes import Shape
from vkarray._scipy.sparse import products, structure
from vkarray._scipy.sparse.arguments import Contents, as_2d, is_scalar, is_scipy_sparse
from vkarray._scipy.sparse.base import CLASSES, SparseBase, wrap
from vkarray._scipy.sparse.entries import Entries, positions
from vkarray._tensor.tensor import VkTensor

__all__ = ["SparseEfficiencyWarning", "SparseWarning"]

_EQUALITIES = ("equal", "not_equal")


class SparseWarning(Warning):
    """The base of the warnings about sparse matrices."""


class SparseEfficiencyWarning(SparseWarning):
    """An operation gives a sparse matrix in which most elements are stored."""


def _comparison(name: str) -> Callable[[Arithmetic, Any], Any]:
    def method(self: Arithmetic, other: Any) -> Any:
        other = self._operand(name, other)
        if isinstance(other, SparseBase) and other.shape != self.shape and name in _EQUALITIES:
            return name == "not_equal"
        return self._elementwise(name, other)

    return method


def _unary(name: str) -> Callable[[Any], Any]:
    def method(self: Arithmetic) -> Any:
        return self._map(name, getattr(vk, name))

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"The `{name}` of each element."
    return method


class Arithmetic(SparseBase):
    def _operand(self, op: str, other: Any) -> Any:
        """`other` as a number, a tensor or one of these matrices; `None` for a foreign type."""
        if isinstance(other, VkTensor | SparseBase | int | float | complex):
            return other
        if is_scipy_sparse(other):
            return CLASSES["csc" if other.format == "csc" else "csr", False](other)
        array = np.asarray(other)
        return as_tensor(op, array, self.device) if array.dtype.kind in "biufc" else None

    def _compressed(self) -> Self:
        result: Self = self.tocsr() if self._format == "coo" else self
        return result

    def _elementwise(self, op: str, other: Any) -> Any:
        """The ufunc named `op`. The result is dense if `other` is a tensor with axes."""
        if other is None:
            return NotImplemented
        function, is_sparse = getattr(vk, op), isinstance(other, SparseBase)
        if not (is_sparse or is_scalar(other)):
            return function(self.toarray(), other)
        if is_sparse and other.shape != self._shape:
            raise ValueError(f"{op}: the shapes {self._shape} and {other.shape} differ")
        number = 0 if is_sparse else other.item() if isinstance(other, VkTensor) else other
        if getattr(np, op)(0, number):
            message = f"{op}: the result is not zero where the operands are, so it is not sparse"
            warnings.warn(message, SparseEfficiencyWarning, stacklevel=3)
            dense = function(self.toarray(), other.toarray() if is_sparse else other)
            return type(self)(dense)._compressed()
        left = self._compressed()
        if not is_sparse:
            return left._like(
                structure.drop_zeros(left._map(op, lambda x: function(x, other))._entries)
            )
        right = structure.expand(other._entries.checked(op), other._swapped != left._swapped)
        return left._like(structure.combine(left._entries.checked(op), right, function))

    def _add(self, op: str, other: Any, reflected: bool = False) -> Any:
        other = self._operand(op, other)
        if isinstance(other, SparseBase) and reflected:
            return wrap(op, other._contents(op), other.format, self._is_matrix)._add(op, self)
        if is_scalar(other):
            if other != 0:
                raise NotImplementedError(f"{op}: a sparse matrix takes no scalar but 0: {other}")
            return -self if reflected and op == "subtract" else self.copy()
        if isinstance(other, VkTensor):
            if not shapes.broadcasts_to(other.shape, self._shape):
                raise ValueError(f"{op}: shape {other.shape} does not broadcast to {self._shape}")
            if reflected:
                return getattr(vk, op)(other, self.toarray())
        elif other is not None and op == "subtract" and self.dtype == other.dtype == dtypes.BOOL:
            op = "logical_xor"  # as in SciPy
        return self._elementwise(op, other)

    def __add__(self, other: Any) -> Any:
        return self._add("add", other)

    def __radd__(self, other: Any) -> Any:
        return self._add("add", other, reflected=True)

    def __sub__(self, other: Any) -> Any:
        return self._add("subtract", other)

    def __rsub__(self, other: Any) -> Any:
        return self._add("subtract", other, reflected=True)

    def maximum(self, other: Any) -> Any:
        """The larger of each pair of elements. The result is dense if `other` is."""
        return self._elementwise("maximum", self._operand("maximum", other))

    def minimum(self, other: Any) -> Any:
        """The smaller of each pair of elements. The result is dense if `other` is."""
        return self._elementwise("minimum", self._operand("minimum", other))

    __eq__ = _comparison("equal")
    __ne__ = _comparison("not_equal")
    __lt__ = _comparison("less")
    __le__ = _comparison("less_equal")
    __gt__ = _comparison("greater")
    __ge__ = _comparison("greater_equal")

    def _broadcast(self, op: str, shape: Shape) -> Entries:
        """The entries as coordinates, repeated along each axis of size 1 that `shape` enlarges."""
        data, *coords = self._triplets(op)
        for axis, (old, new) in enumerate(zip(as_2d(self._shape), as_2d(shape), strict=True)):
            if old != new:
                coords[axis] = vk.repeat(positions(new, self.device), data.size)
                coords[1 - axis], data = vk.tile(coords[1 - axis], new), vk.tile(data, new)
        return Entries.at(data, coords[0].copy(), coords[1].copy(), as_2d(shape))

    def _with_dense(self, op: str, other: VkTensor) -> Any:
        """The ufunc named `op` at the stored entries only, as COO."""
        shape = shapes.broadcast(op, self._shape, other.shape)
        if len(shape) > 2:
            raise ValueError(f"{op}: the dense operand has more than two axes: {other.shape}")
        entries = self._broadcast(op, shape)
        data, rows, columns = entries.triplets()
        values = vk.broadcast_to(as_viewable_buffer(other), as_2d(shape))[rows, columns]
        result = Entries(getattr(vk, op)(data, values), entries.pattern)
        return wrap(op, Contents(result, False, len(shape) == 1), "coo", self._is_matrix)

    def multiply(self, other: Any) -> Any:
        """The elementwise product with a number or a matrix, which broadcasts. It is sparse."""
        op, other = "multiply", self._operand("multiply", other)
        if is_scalar(other):
            return self._map(op, lambda x: x * other, linear=True)
        if isinstance(other, VkTensor):
            return self._with_dense(op, other)
        if other is None or other.shape == self._shape:
            return self._elementwise(op, other)
        # One of them is a single row or column, which is small enough to make dense.
        shape = shapes.broadcast(op, self._shape, other.shape)
        full, vector = (other, self) if as_2d(other.shape) == as_2d(shape) else (self, other)
        entries, factors = full._broadcast(op, shape), vector.toarray()
        data, rows, columns = entries.triplets()
        factors = vk.broadcast_to(factors, as_2d(shape))[rows, columns]
        entries = structure.select(Entries(data * factors, entries.pattern), factors != 0)
        contents = Contents(entries, False, len(shape) == 1)
        return wrap(op, contents, "csc" if self._format == "csc" else "csr", self._is_matrix)

    def __truediv__(self, other: Any) -> Any:
        op, other = "divide", self._operand("divide", other)
        if other is None:
            return NotImplemented
        if isinstance(other, VkTensor) and other.ndim:
            return self._with_dense(op, other)
        # SciPy divides every real dtype in float64.
        dtype = self.dtype if self.dtype.kind == "c" else dtypes.FLOAT64
        if is_scalar(other):
            return self._map(op, lambda x: cast_to(x, dtype) / other, linear=True)
        if other.shape != self._shape:
            raise ValueError(f"{op}: the shapes {self._shape} and {other.shape} differ")
        return cast_to(self.toarray(), dtype) / other.toarray()

    def _scale(self, function: Any, other: Any) -> Any:
        if not is_scalar(other):
            return NotImplemented
        function(self.data, other, out=self.data)
        return self

    def __imul__(self, other: Any) -> Any:
        return self._scale(vk.multiply, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._scale(vk.divide, other)

    def power(self, n: Any, dtype: DTypeLike | None = None) -> Self:
        """Each stored value, cast to `dtype`, to the power `n`: a scalar that is not 0."""
        if not is_scalar(n) or not n:
            raise NotImplementedError(f"power: the exponent must be a non-zero scalar, not {n!r}")
        return self._map("power", lambda x: (x if dtype is None else x.astype(dtype)) ** n)

    def __neg__(self) -> Self:
        if self.dtype == dtypes.BOOL:
            raise NotImplementedError("negative: is not defined for a sparse matrix of bool")
        return self._map("negative", vk.negative, linear=True)

    def __abs__(self) -> Self:
        return self._map("abs", vk.abs)

    def __round__(self, ndigits: int = 0) -> Self:
        return self._map("round", lambda x: vk.round(x, ndigits))

    def conjugate(self, copy: bool = True) -> Self:
        """The complex conjugate. Without `copy`, a real matrix is returned as it is."""
        if self.dtype.kind == "c":
            return self._map("conjugate", vk.conj, linear=True)
        return self.copy() if copy else self

    conj = conjugate

    @property
    def real(self) -> Self:
        """The real parts, in a new matrix."""
        return self._map("real", lambda x: x.real.copy(), linear=True)

    @property
    def imag(self) -> Self:
        """The imaginary parts, in a new matrix."""
        return self._map("imag", lambda x: x.imag.copy(), linear=True)

    # The functions that keep 0 as it is.
    sin, tan, arcsin, arctan = map(_unary, ("sin", "tan", "arcsin", "arctan"))
    sinh, tanh, arcsinh, arctanh = map(_unary, ("sinh", "tanh", "arcsinh", "arctanh"))
    rint, floor, ceil, trunc, sign = map(_unary, ("rint", "floor", "ceil", "trunc", "sign"))
    sqrt, expm1, log1p = map(_unary, ("sqrt", "expm1", "log1p"))
    deg2rad, rad2deg = map(_unary, ("deg2rad", "rad2deg"))

    def __matmul__(self, other: Any) -> Any:
        shape = self._shape
        if type(other) is VkTensor and len(shape) == 2 and other.shape == shape[1:]:
            return products.times_dense(self._entries.checked("matmul"), self._swapped, other)
        return self._matmul(other, reflected=False)

    def __rmatmul__(self, other: Any) -> Any:
        return self._matmul(other, reflected=True)

    def dot(self, other: Any) -> Any:
        """`self @ other`, or the product with a scalar."""
        return self.multiply(other) if is_scalar(other) else self @ other

    def _matmul(self, other: Any, *, reflected: bool) -> Any:
        other = self._operand("matmul", other)
        if other is None:
            return NotImplemented
        if is_scalar(other):
            raise ValueError("matmul: takes no scalar operand; use * instead")
        a, b = (other, self) if reflected else (self, other)
        if other.ndim > 2 or a.shape[-1] != b.shape[0]:
            raise ValueError(f"matmul: shapes {a.shape} and {b.shape} cannot be multiplied")
        if isinstance(other, SparseBase):
            return _sparse_product(a, b, self._is_matrix)
        entries = self._entries.checked("matmul")
        x = as_viewable_buffer(other).T if reflected else other
        result = products.times_dense(entries, self._swapped != (reflected and self.ndim == 2), x)
        if self.ndim == 1:
            return result[0]
        return result.T if reflected else result


def _sparse_product(a: SparseBase, b: SparseBase, is_matrix: bool) -> Any:
    # A CSC product is the transpose of the product of the transposes, which are in rows already.
    by_columns = a._format == "csc" and b.ndim == 2
    # Duplicates are summed before a promotion: two of True are True, and small integers wrap.
    is_mixed = a.dtype != b.dtype
    first, second = (
        x._canonical("matmul")
        if is_mixed and x.dtype.kind in "biu"
        else x._entries.checked("matmul")
        for x in (a, b)
    )
    left = products.in_rows(first, a._swapped != by_columns)
    right = products.in_rows(second, b._swapped != (by_columns or b.ndim == 1))
    entries = products.times_sparse(*((right, left) if by_columns else (left, right)))
    shape = a.shape[:-1] + b.shape[1:]
    if not shape:
        return entries.data.sum(dtype=entries.data.dtype)
    if len(shape) == 2:
        format = "csc" if by_columns else "csr"
        return wrap("matmul", Contents(entries, by_columns, False), format, is_matrix)
    return wrap(
        "matmul", Contents(structure.expand(entries, b.ndim == 1), False, True), "coo", False
    )
