"""`LinearOperator`: a matrix that is known only by its products, and the algebra of those."""

from __future__ import annotations

import numbers
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike

import vkarray as vk
from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._api.operands import as_viewable_buffer, pad_shape, with_shape
from vkarray._core.callers import user_stacklevel
from vkarray._runtime.device import Device
from vkarray._scipy.sparse_linalg.operands import as_matrix, is_any_sparse, is_number, not_a_number
from vkarray._tensor.tensor import VkTensor
from vkarray.scipy.sparse import issparse

__all__ = ["LinearOperator", "aslinearoperator"]

Product = Callable[[VkTensor], Any]


class LinearOperator:
    """A matrix that is given by its products with vectors, for the iterative solvers.

    Call `LinearOperator(shape, matvec, rmatvec=None, matmat=None, dtype=None, rmatmat=None)` with
    functions of tensors. Or subclass it, and define `_matvec` or `_matmat`, and for the adjoint
    `_rmatvec`, `_rmatmat` or `_adjoint`. Operators can be added, multiplied, scaled and raised to a
    power, which computes nothing until the result is applied.

    >>> from vkarray.scipy.sparse.linalg import LinearOperator
    >>> shift = LinearOperator((3, 3), matvec=lambda x: vk.roll(x, 1), dtype="float32")
    >>> ((shift**2 + shift) @ vk.asarray([1.0, 0.0, 0.0])).tolist()
    [0.0, 1.0, 1.0]
    """

    ndim = 2
    args: tuple[Any, ...] = ()
    __array_ufunc__ = None  # so that `array @ operator` reaches `__rmatmul__`
    __class_getitem__: Any = classmethod(types.GenericAlias)
    # Whether its products run none of the user's code. A solver may then take more than it needs.
    _is_pure = False
    _device: Device | None = None  # of the matrices in it, for the vectors that meet them
    _matrix: Any = None  # if it wraps one

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if cls is LinearOperator:
            return super().__new__(_FunctionOperator)
        if cls._matvec is LinearOperator._matvec and cls._matmat is LinearOperator._matmat:
            message = "LinearOperator subclass should implement at least one of _matvec and _matmat"
            warnings.warn(message, RuntimeWarning, stacklevel=user_stacklevel())
        return super().__new__(cls)

    @overload
    def __init__(self, dtype: DTypeLike | None, shape: Sequence[int]) -> None: ...
    @overload  # `__new__` sends this one to `_FunctionOperator`
    def __init__(
        self, shape: Sequence[int], matvec: Product | None, *args: Any, **options: Any
    ) -> None: ...
    def __init__(self, dtype: DTypeLike | None, shape: Sequence[int]) -> None:  # type: ignore[misc]
        sizes = tuple(shape)
        if len(sizes) != 2 or not all(isinstance(n, numbers.Integral) and n >= 0 for n in sizes):
            raise ValueError(f"LinearOperator: shape must be two sizes, not {shape!r}")
        self.dtype: Any = None if dtype is None else np.dtype(dtype)
        self.shape = int(sizes[0]), int(sizes[1])

    def _init_dtype(self) -> None:
        """If there is no dtype, take that of a product with the narrowest integers."""
        if self.dtype is None:
            try:
                self.dtype = self.matvec(vk.zeros(self.shape[1], np.int8)).dtype
            except OverflowError:  # from a Python integer that int8 cannot hold
                self.dtype = np.dtype(int)

    def _matvec(self, x: VkTensor) -> Any:
        return self.matmat(with_shape(x, (x.size, 1)))

    def _matmat(self, X: VkTensor) -> Any:
        return _by_columns(self.matvec, X, self.shape[0])

    def _rmatvec(self, x: VkTensor) -> Any:
        if type(self)._adjoint is not LinearOperator._adjoint:
            return self.H.matvec(x)
        if type(self)._rmatmat is not LinearOperator._rmatmat:
            return self._rmatmat(with_shape(x, (x.size, 1)))
        raise NotImplementedError(f"rmatvec: {self!r} does not define its adjoint")

    def _rmatmat(self, X: VkTensor) -> Any:
        if type(self)._adjoint is not LinearOperator._adjoint:
            return self.H.matmat(X)
        return _by_columns(self.rmatvec, X, self.shape[1])

    def _adjoint(self) -> LinearOperator:
        return _Adjoint(self)

    def _transpose(self) -> LinearOperator:
        return _Conjugate(self.H)

    def _times_vector(self, op: str, product: Product, x: Any, rows: int, columns: int) -> VkTensor:
        x = as_tensor(op, x, self._device)
        if x.shape not in ((columns,), (columns, 1)):
            raise ValueError(f"{op}: dimension mismatch of {self!r} and shape {x.shape}")
        y = as_tensor(op, product(x), x.device)
        if y.size != rows:
            raise ValueError(f"{op}: {self!r} returned shape {y.shape}, not {rows} elements")
        return with_shape(y, (rows, *x.shape[1:]))

    def _times_matrix(self, op: str, product: Product, X: Any, columns: int) -> Any:
        is_sparse = is_any_sparse(X)
        if is_sparse and not self._is_pure:
            raise TypeError(f"{op}: wrap a sparse matrix in aslinearoperator to multiply by it")
        X = as_matrix(op, X, self._device)
        if X.ndim != 2 or X.shape[0] != columns:
            raise ValueError(f"{op}: dimension mismatch of {self!r} and shape {X.shape}")
        return as_matrix(op, product(X), X.device)

    def matvec(self, x: TensorLike) -> VkTensor:
        """The product with a vector of shape (N,) or (N, 1). The result has as many axes."""
        return self._times_vector("matvec", self._matvec, x, *self.shape)

    def rmatvec(self, x: TensorLike) -> VkTensor:
        """`matvec` of the conjugate transpose."""
        return self._times_vector("rmatvec", self._rmatvec, x, self.shape[1], self.shape[0])

    def matmat(self, X: TensorLike) -> Any:
        """The product with a matrix of shape (N, K). By default it calls `matvec` K times."""
        return self._times_matrix("matmat", self._matmat, X, self.shape[1])

    def rmatmat(self, X: TensorLike) -> Any:
        """`matmat` of the conjugate transpose."""
        return self._times_matrix("rmatmat", self._rmatmat, X, self.shape[0])

    def dot(self, x: Any) -> Any:
        """The product with a vector or matrix, or else an operator for that with `x`."""
        if isinstance(x, LinearOperator):
            return _Product(self, x)
        if is_number(x):
            return _Scaled(self, x)
        x = as_matrix("dot", x, self._device)
        is_vector = x.shape[1:] in ((), (1,)) and not issparse(x)
        return self.matvec(x) if is_vector else self.matmat(x)

    def adjoint(self) -> LinearOperator:
        """The conjugate transpose, which is also `H`."""
        return self._adjoint()

    def transpose(self) -> LinearOperator:
        """The transpose, which is also `T`."""
        return self._transpose()

    @property
    def H(self) -> LinearOperator:
        """The conjugate transpose."""
        return self.adjoint()

    @property
    def T(self) -> LinearOperator:
        """The transpose."""
        return self.transpose()

    def __call__(self, x: Any) -> Any:
        return self @ x

    def __mul__(self, x: Any) -> Any:
        return self.dot(x)

    def __rmul__(self, x: Any) -> Any:
        if is_number(x):
            return _Scaled(self, x)
        return self.T.dot(as_matrix("dot", x, self._device).T).T

    def __matmul__(self, x: Any) -> Any:
        return self.__mul__(not_a_number(x))

    def __rmatmul__(self, x: Any) -> Any:
        return self.__rmul__(not_a_number(x))

    def __truediv__(self, x: Any) -> LinearOperator:
        if not is_number(x):
            raise ValueError(f"divide: {self!r} can be divided only by a number, not {x!r}")
        return _Scaled(self, 1.0 / x)

    def __pow__(self, power: Any) -> LinearOperator:
        return _Power(self, power) if is_number(power) else NotImplemented

    def __add__(self, x: Any) -> LinearOperator:
        return _Sum(self, x) if isinstance(x, LinearOperator) else NotImplemented

    def __sub__(self, x: Any) -> LinearOperator:
        return self + -x if isinstance(x, LinearOperator) else NotImplemented

    def __neg__(self) -> LinearOperator:
        return _Scaled(self, -1)

    def __repr__(self) -> str:
        dtype = "unspecified dtype" if self.dtype is None else f"dtype={self.dtype}"
        return f"<{self.shape[0]}x{self.shape[1]} {type(self).__name__} with {dtype}>"


def _by_columns(matvec: Product, X: VkTensor, rows: int) -> VkTensor:
    X = as_viewable_buffer(X)
    # Each result is copied at once, since the user's function may return the same tensor again.
    columns = [matvec(X[:, i : i + 1]).copy() for i in range(X.shape[1])]
    return vk.hstack(columns) if columns else vk.empty((rows, 0), X.dtype, device=X.device)


class _FunctionOperator(LinearOperator):
    def __init__(
        self,
        shape: Sequence[int],
        matvec: Product | None,
        rmatvec: Product | None = None,
        matmat: Product | None = None,
        dtype: DTypeLike | None = None,
        rmatmat: Product | None = None,
    ) -> None:
        super().__init__(dtype, shape)
        self._products, self._adjoint_products = (matvec, matmat), (rmatvec, rmatmat)
        self._init_dtype()

    def _matvec(self, x: VkTensor) -> Any:
        matvec, matmat = self._products
        if matvec is None and matmat is None:
            raise NotImplementedError(f"{self!r} is an adjoint, but rmatvec was not given")
        return super()._matvec(x) if matvec is None else matvec(x)

    def _matmat(self, X: VkTensor) -> Any:
        return (self._products[1] or super()._matmat)(X)

    def _adjoint(self) -> LinearOperator:
        (matvec, matmat), (rmatvec, rmatmat) = self._products, self._adjoint_products
        return _FunctionOperator(self.shape[::-1], rmatvec, matvec, rmatmat, self.dtype, matmat)


class _MatrixOperator(LinearOperator):
    _is_pure = True

    def __init__(self, A: Any) -> None:
        super().__init__(A.dtype, A.shape)
        self._matrix = self.A = A
        self.args, self._device = (A,), A.device

    def _matvec(self, x: VkTensor) -> Any:
        return self.A @ x

    def _matmat(self, X: VkTensor) -> Any:
        return self.A @ X

    def _rmatvec(self, x: VkTensor) -> Any:
        """It keeps no conjugate of the matrix, which a later write would leave out of date."""
        if self.dtype.kind == "c":
            return (self.A.T @ x.conj()).conj()
        return self.A.T @ x

    def _rmatmat(self, X: VkTensor) -> Any:
        return self._rmatvec(X)


class _Composite(LinearOperator):
    """An operator made of others. By default its `_matvec` takes matrices too."""

    def __init__(self, shape: Sequence[int], *args: Any) -> None:
        operators = [x for x in args if isinstance(x, LinearOperator)]
        known = [x.dtype for x in operators if x.dtype is not None]
        super().__init__(np.result_type(*known) if known else None, shape)
        self.args = args
        self._is_pure = all(x._is_pure for x in operators)
        self._device = next((x._device for x in operators if x._device), None)

    def _matmat(self, X: VkTensor) -> Any:
        return self._matvec(X)


class _Adjoint(_Composite):
    def __init__(self, A: LinearOperator) -> None:
        super().__init__(A.shape[::-1], A)

    def _matvec(self, x: VkTensor) -> Any:
        return self.args[0].rmatvec(x)

    def _matmat(self, X: VkTensor) -> Any:
        return self.args[0].rmatmat(X)

    def _adjoint(self) -> Any:
        return self.args[0]


class _Conjugate(_Composite):
    def __init__(self, A: LinearOperator) -> None:
        super().__init__(A.shape, A)

    def _matvec(self, x: VkTensor) -> Any:
        y = self.args[0] @ (x.conj() if x.dtype.kind == "c" else x)
        return y.conj() if y.dtype.kind == "c" else y

    def _adjoint(self) -> LinearOperator:
        return _Conjugate(self.args[0].H)


class _Sum(_Composite):
    def __init__(self, A: LinearOperator, B: LinearOperator) -> None:
        if A.shape != B.shape:
            raise ValueError(f"add: shape mismatch of {A!r} and {B!r}")
        super().__init__(A.shape, A, B)

    def _matvec(self, x: VkTensor) -> Any:
        return self.args[0] @ x + self.args[1] @ x

    def _adjoint(self) -> LinearOperator:
        return _Sum(self.args[0].H, self.args[1].H)


class _Product(_Composite):
    def __init__(self, A: LinearOperator, B: LinearOperator) -> None:
        if A.shape[1] != B.shape[0]:
            raise ValueError(f"matmul: shape mismatch of {A!r} and {B!r}")
        super().__init__((A.shape[0], B.shape[1]), A, B)

    def _matvec(self, x: VkTensor) -> Any:
        return self.args[0] @ (self.args[1] @ x)

    def _adjoint(self) -> LinearOperator:
        return _Product(self.args[1].H, self.args[0].H)


class _Scaled(_Composite):
    def __init__(self, A: LinearOperator, factor: Any) -> None:
        super().__init__(A.shape, A, factor)
        if self.dtype is not None:
            self.dtype = np.result_type(self.dtype, getattr(factor, "dtype", type(factor)))

    def _matvec(self, x: VkTensor) -> Any:
        return self.args[1] * (self.args[0] @ x)

    def _adjoint(self) -> LinearOperator:
        return _Scaled(self.args[0].H, self.args[1].conjugate())


class _Power(_Composite):
    def __init__(self, A: LinearOperator, power: Any) -> None:
        if A.shape[0] != A.shape[1] or not isinstance(power, numbers.Integral) or power < 0:
            raise ValueError(
                f"pow: takes a square operator and an integer of at least 0, not {A!r} and {power}"
            )
        super().__init__(A.shape, A, power)

    def _matvec(self, x: VkTensor) -> Any:
        for _ in range(self.args[1]):
            x = self.args[0] @ x
        return x if self.args[1] else x.copy()

    def _adjoint(self) -> LinearOperator:
        return _Power(self.args[0].H, self.args[1])


def aslinearoperator(A: Any) -> LinearOperator:
    """A dense or sparse matrix, or an object with `shape` and `matvec`, as a `LinearOperator`.

    NumPy's arrays and SciPy's sparse matrices are uploaded. A vector is one row.
    """
    if isinstance(A, LinearOperator):
        return A
    if isinstance(A, VkTensor | np.ndarray) or is_any_sparse(A):
        matrix = as_matrix("aslinearoperator", A)
        if matrix.ndim > 2:
            raise ValueError(f"aslinearoperator: A has shape {A.shape}, but must be a matrix")
        return _MatrixOperator(
            matrix if matrix.ndim == 2 else matrix.reshape(pad_shape(A.shape, 2))
        )
    if hasattr(A, "shape") and hasattr(A, "matvec"):
        optional = {name: getattr(A, name, None) for name in ("rmatvec", "rmatmat", "dtype")}
        return _FunctionOperator(A.shape, A.matvec, **optional)
    raise TypeError(f"aslinearoperator: a {type(A).__name__} is neither a matrix nor an operator")
