"""A script's array classes. Its arrays are of two kinds, ours and the real ones, and both count."""

import copyreg
import functools
from types import GenericAlias
from typing import Any

from vkarray._runner.host_calls import to_host


class _EitherClass(type):
    """The type of a stand-in for some classes. A script's own subclasses of one are ordinary."""

    def __call__(cls, /, *args: Any, **options: Any) -> Any:
        if not _kinds(cls):
            return super().__call__(*args, **options)
        made = _kinds(cls)[0]
        if not made.__module__.startswith("vkarray"):
            args, options = to_host(args), to_host(options)
        return made(*args, **options)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _kinds(cls)) if _kinds(cls) else super().__instancecheck__(value)

    def __eq__(cls, other: object) -> bool:
        return cls is other or any(other is kind for kind in _kinds(cls))

    __hash__ = type.__hash__


def _kinds(cls: type) -> tuple[type, ...]:
    kinds: tuple[type, ...] = vars(cls).get("_stands_for", ())
    return kinds


def _reduce(cls: type) -> Any:
    return (either, _kinds(cls)) if _kinds(cls) else cls.__qualname__


@functools.cache
def _metaclass(base: type) -> type:
    """SciPy's sparse classes have a metaclass of their own."""
    metaclass = type("_EitherClass", (_EitherClass, base), {})
    copyreg.pickle(metaclass, _reduce)
    return metaclass


@functools.cache
def either(*kinds: type) -> type:
    """A class that makes the first of `kinds`, is inherited as the last, and tests for any."""
    base = kinds[-1]
    members: dict[str, Any] = {
        "_stands_for": kinds,
        "__module__": base.__module__,
        "__doc__": kinds[0].__doc__,
        "__class_getitem__": classmethod(GenericAlias),
    }
    result: type = _metaclass(type(base))(base.__name__, (base,), members)
    return result
