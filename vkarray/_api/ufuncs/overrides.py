"""Lets other libraries' arrays override ufunc methods and matrix products (`__array_ufunc__`)."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from vkarray._tensor import deferral

F = TypeVar("F", bound=Callable[..., Any])


def overridable(*inputs: str) -> Callable[[F], F]:
    """A decorator that first offers the call to any argument that overrides `__array_ufunc__`.

    The override receives the parameters named in `inputs` by position, and the rest by keyword.
    """

    def decorate(function: F) -> F:
        name, is_method = function.__name__, "." in function.__qualname__

        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            if not options and deferral.plain_types.issuperset(map(type, args[is_method:])):
                return function(*args)
            if any(map(deferral.overrides_ufuncs, (*args, *options.values()))):
                arguments = inspect.signature(function).bind(*args, **options).arguments
                arguments |= arguments.pop("options", {})
                operands = [
                    x for parameter in inputs if (x := arguments.pop(parameter, None)) is not None
                ]
                ufunc = arguments.pop("self")._known_as if is_method else getattr(np, name, call)
                result = deferral.call(
                    ufunc, name if is_method else "__call__", operands, arguments
                )
                if result is not deferral.NOT_DEFERRED:
                    return result
            return function(*args, **options)

        return cast(F, call)

    return decorate
