"""Makes SciPy's CSR, CSC and COO classes compute with vkarray's.

SciPy's tests read the index arrays and private attributes of a matrix, and mix it with formats that
vkarray lacks. So the objects stay SciPy's. Each public method and constructor that a test calls
uploads its operands, calls vkarray's, and downloads the result.
"""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as theirs

import vkarray.scipy.sparse as ours
from tools.scipy_suite import bridge

_FORMATS = ("csr", "csc", "coo")
_CLASSES = [f"{format}_{kind}" for format in _FORMATS for kind in ("array", "matrix")]
_OPERATORS = """
    add radd sub rsub mul rmul imul truediv itruediv matmul rmatmul pow neg abs round
    eq ne lt le gt ge getitem
"""
_IN_PLACE = ("__imul__", "__itruediv__", "eliminate_zeros", "sort_indices", "sum_duplicates")
# The tests read nearly every result with these, whoever computed it.
_NOT_COUNTED = ("__init__", "toarray", "todense")


def _is_supported(value: Any) -> bool:
    """Whether it is none of what vkarray lacks by design: a format, a dtype or a third axis."""
    if isinstance(value, list | tuple):
        return all(map(_is_supported, value))
    if isinstance(value, str):
        return value not in ("bsr", "dia", "dok", "lil")
    if theirs.issparse(value) and value.ndim > 2:
        return False
    is_dtype = isinstance(value, np.dtype | type)
    dtype = np.dtype(value) if is_dtype else getattr(value, "dtype", None)
    return getattr(dtype, "char", "") not in ("g", "G")


def _upload(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_upload, value))
    name = type(value).__name__
    return getattr(ours, name)(value) if name in _CLASSES else value


def _download(value: Any, as_matrix: bool) -> Any:
    if ours.issparse(value):
        return value.to_scipy()
    result = bridge.to_host(value)
    return np.asmatrix(result) if as_matrix and getattr(result, "ndim", 0) == 2 else result


def _bridged(name: str, original: Any, compute: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def call(*args: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals["__name__"].startswith(("_pytest", "tools.numpy")):
            caller = caller.f_back  # from `pytest.raises(error, function, ...)`
        from_test = Path(caller.f_code.co_filename).name.startswith("test_")
        operands = [*args[name == "__init__" :], *options.values()]
        if not (from_test and "PYTEST_CURRENT_TEST" in os.environ and _is_supported(operands)):
            return original(*args, **options)
        if name not in _NOT_COUNTED:
            bridge.called.add(name)
        return compute(*args, **options)

    return call


def _construct(self: Any, *args: Any, **options: Any) -> None:
    vars(self).update(vars(getattr(ours, type(self).__name__)(*args, **options).to_scipy()))
    self.maxprint = options.get("maxprint") or self.maxprint


def _call_method(name: str, self: Any, /, *args: Any, **options: Any) -> Any:
    matrix = _upload(self)
    result = getattr(matrix, name)(*_upload(args), **options)
    if name in _IN_PLACE:
        vars(self).update(vars(matrix.to_scipy()))
    if result is matrix:
        return self
    return _download(result, theirs.isspmatrix(self) and name != "toarray")


def _call_function(name: str, /, *args: Any, **options: Any) -> Any:
    return _download(getattr(ours, name)(*_upload(args), **options), as_matrix=False)


def install() -> None:
    """Call it before collection, in place of `bridge.install`."""
    for name, value in vars(ours).items():
        if getattr(value, "__module__", "").endswith("construction"):
            compute = functools.partial(_call_function, name)
            setattr(theirs, name, _bridged(name, getattr(theirs, name), compute))
    for class_name in _CLASSES:
        our_class, their_class = getattr(ours, class_name), getattr(theirs, class_name)
        their_class.__init__ = _bridged("__init__", their_class.__init__, _construct)
        names = [name for name in dir(our_class) if not name.startswith("_")]
        for name in names + [f"__{name}__" for name in _OPERATORS.split()]:
            if callable(original := getattr(their_class, name, None)):
                compute = functools.partial(_call_method, name)
                setattr(their_class, name, _bridged(name, original, compute))
