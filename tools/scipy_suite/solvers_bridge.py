"""Puts vkarray's iterative solvers and `LinearOperator` in `scipy.sparse.linalg`.

The tests import the solvers from private modules too, and give them callbacks that expect NumPy's
arrays. SciPy's own solvers still need SciPy's operators, so only the tests of those get ours.
"""

import functools
import types
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse.linalg

import vkarray.scipy.sparse.linalg as ours
from tools.scipy_suite import bridge

_PRIVATE_MODULES = {"_isolve": "bicgstab cg gmres minres", "_eigen.arpack": "eigsh"}


def _on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(bridge.to_host(x))


def _solver(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if options.get("callback"):
            options["callback"] = _on_host(options["callback"])
        try:
            return function(*args, **options)
        except ours.ArpackNoConvergence as error:
            pairs = bridge.to_host((error.eigenvalues, error.eigenvectors))
            raise scipy.sparse.linalg.ArpackNoConvergence(str(error), *pairs) from error

    return call


def _counted(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        bridge.called.add("LinearOperator")
        return function(*args, **options)

    return call


def install() -> None:
    """Call it after `bridge.install`."""
    public = scipy.sparse.linalg
    for name in ("bicgstab", "cg", "eigsh", "gmres", "minres", "svds"):
        setattr(public, name, _solver(getattr(public, name)))
    for module, names in _PRIVATE_MODULES.items():
        for name in names.split():
            setattr(import_module(f"{public.__name__}.{module}"), name, getattr(public, name))

    # Our operators return tensors, which `assert_equal` would not take for arrays.
    assert_equal = np.testing.assert_equal
    np.testing.assert_equal = lambda *args, **more: assert_equal(*bridge.to_host(args), **more)
    setattr(ours.LinearOperator, "__init__", _counted(ours.LinearOperator.__init__))  # noqa: B010
    # `import scipy.sparse.linalg._interface as interface` reads this attribute.
    original = public._interface
    replaced = {"LinearOperator": ours.LinearOperator, "aslinearoperator": ours.aslinearoperator}
    public._interface = types.SimpleNamespace(**vars(public._interface) | replaced)
    public.aslinearoperator = original.aslinearoperator
