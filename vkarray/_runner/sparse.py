"""Lets our sparse matrices stand in for SciPy's in a script, with SciPy's methods for the rest."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from vkarray._core.callers import package_of
from vkarray._runner.host_calls import for_host, give_host_copies, to_host
from vkarray._scipy.sparse.base import SparseBase
from vkarray._scipy.sparse.formats import Sparse, spmatrix
from vkarray._tensor.fallback import on_host
from vkarray._tensor.tensor import VkTensor

_MISSING_METHODS = ("argmax", "argmin", "tobsr", "todia", "todok", "tolil")
_MISSING_IN_PLACE_METHODS = ("__setitem__", "resize")
# SciPy's `_matrix` classes give their dense results as `numpy.matrix`, whose `*` is a product.
_MATRIX_METHODS = (
    *("__add__", "__getitem__", "__radd__", "__rsub__", "__sub__", "__truediv__"),
    *("mean", "sum", "todense"),
)


@functools.cache
def extend_classes(real: ModuleType) -> None:
    """Add to our classes what they lack, and let those of `real` take ours as operands."""
    classes = [x for x in vars(real).values() if isinstance(x, type) and hasattr(x, "tocsr")]
    give_host_copies(classes, ("__setitem__", "maximum", "minimum", "multiply"))
    for name in (*_MISSING_METHODS, *_MISSING_IN_PLACE_METHODS):
        setattr(Sparse, name, _scipy_method(name))
    for name in _MATRIX_METHODS:
        setattr(spmatrix, name, _giving_matrix(getattr(spmatrix, name)))
    setattr(Sparse, "asformat", _in_any_format(Sparse.asformat))  # noqa: B010


def _scipy_method(name: str) -> Callable[..., Any]:
    def method(self: Sparse, /, *args: Any, **options: Any) -> Any:
        def call(*args: Any, **options: Any) -> Any:
            copy = self.to_scipy()
            result = getattr(copy, name)(*args, **options)
            if name in _MISSING_IN_PLACE_METHODS:
                with self.device:
                    SparseBase.__init__(self, copy)
            return result

        return on_host(f"scipy.sparse.{type(self).__name__}.{name}", for_host(call), args, options)

    return method


def _in_any_format(ours: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(ours)
    def asformat(self: Sparse, format: str | None, copy: bool = False) -> Any:
        if f"to{format}" in _MISSING_METHODS and _is_for_script():
            return getattr(self, f"to{format}")()
        return ours(self, format, copy)

    return asformat


def _giving_matrix(ours: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(ours)
    def method(self: Sparse, /, *args: Any, **options: Any) -> Any:
        result = ours(self, *args, **options)
        is_dense = isinstance(result, VkTensor) and result.ndim == 2 and "out" not in options
        # CuPy's `_matrix` classes give plain arrays, as ours do.
        if is_dense and _is_for_script() and "vkarray.cupyx" not in sys.modules:
            return to_host(result).view(np.matrix)
        return result

    return method


def _is_for_script() -> bool:
    """Whether the running method was called from outside vkarray, whose code expects tensors."""
    return package_of(sys._getframe(2)) != "vkarray"


def either_test(name: str, ours: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """`issparse` or the like, for both our matrices and SciPy's."""

    @functools.wraps(ours)
    def test(x: Any) -> bool:
        real = sys.modules.get("scipy.sparse")
        return ours(x) or bool(real and getattr(real, name)(x))

    return test
