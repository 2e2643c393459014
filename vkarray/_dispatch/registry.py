"""The table of operators, by name."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

from vkarray._dispatch import plugins
from vkarray._dispatch.operator import STORAGES, F, Operator, operators, registry_lock
from vkarray._dispatch.schema import Schema

_NAME = re.compile(r"([A-Za-z]\w*)::(_?[A-Za-z]\w*)", re.ASCII)
# These are attributes of `vk.ops`, so they cannot be namespaces.
_RESERVED = (
    "define", "elementwise", "shader_kernel", "table",
    "Array", "CompileError", "Elementwise", "Number", "Operator", "Passes", "Shader",
)  # fmt: skip


class Namespace:
    """The operators of one namespace, as attributes."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Operator:
        if not name.startswith("__"):
            plugins.load_builtins()
        if name in vars(self):
            return cast(Operator, vars(self)[name])
        raise AttributeError(f"No operator {self.__name__}::{name} is registered")

    def __repr__(self) -> str:
        return f"<operator namespace {self.__name__}>"


class _FunctionAndNamespace(Namespace):
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return vars(self)["__wrapped__"](*args, **kwargs)

    def __getattr__(self, name: str) -> Operator:
        if not name.startswith("__"):
            plugins.load()
        return super().__getattr__(name)

    def __get__(self, *_: object) -> Self:
        """With this, `help` shows it as a function."""
        return self

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<function and operator namespace {self.__name__}>"


namespaces = {"vkarray": Namespace("vkarray")}


def also_a_namespace(function: F) -> F:
    """A decorator for a function of `vk.ops` whose name was a legal namespace in a release.

    The operators of that namespace are the attributes of the result.
    """
    namespaces[function.__name__] = _FunctionAndNamespace(function)
    return cast(F, namespaces[function.__name__])


def define(
    name: str,
    *,
    check: Callable[..., None] | None = None,
    result: Callable[..., Any] | None = None,
    key_operand: int | None = None,
    weights: Sequence[int] = (),
    elementwise: bool = False,
    replace: bool = False,
) -> Operator:
    """Declare the operator `"namespace::name"`. Add its kernels with `Operator.kernel`.

    `check` and `result` both take the call's arguments. `check` runs at every call and raises if
    they are wrong. `result` returns `(shape, dtype)`, or a list of such pairs, and may raise too.
    A planned kernel records its launches once and replays them. With one, `result`'s answer is
    cached too, so it must not depend on the values of scalars that are passed positionally.

    The storage of the first result selects the kernel, or that of the operand at position
    `key_operand`. Results prefer the storage of the largest operand whose position is not in
    `weights`. `elementwise` says that each element of the result needs only the same element of
    each operand, so that it may be computed in place.

    With `replace`, the name may already be defined. It then means this new operator, which has no
    kernels yet. Results that were made before keep the old definition.

    >>> triple = vk.ops.define("example::tripled", result=lambda x: (x.shape, x.dtype))
    >>> @triple.kernel("composite")
    ... def _(x):
    ...     return 3 * x
    >>> vk.ops.example.tripled(vk.asarray([1, 2])).tolist()
    [3, 6]
    """
    check_name("define", name)
    operator = Operator(name, Schema(result, check, key_operand, tuple(weights), elementwise))
    add_operator("define", operator, replace=replace)
    return operator


def lazy_kernel(
    operator: Operator,
    keys: Sequence[str] = STORAGES,
    *,
    sizes: Sequence[int | str] = (),
    when: Callable[..., bool] = lambda *_, **__: True,
) -> Callable[[F], F]:
    """A decorator for a built-in's planned kernel, whose calls become nodes of the lazy graph.

    The kernel and the result rule run on symbolic sizes, so one plan serves all sizes. `sizes`
    lists, by position or keyword, the int or tuple arguments that are symbolic too. `when` takes a
    call's arguments, and returns False if the call must run immediately.
    """
    operator._sizes = frozenset(sizes)
    return operator._register(keys, planned=True, lazy=when)


def check_name(op: str, name: str) -> None:
    match = _NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None or match[1] in _RESERVED:
        raise ValueError(
            f"{op}: {name!r} must be two identifiers, as in 'mylib::twice', "
            f"and its namespace none of {', '.join(_RESERVED)}"
        )


def add_operator(op: str, operator: Operator, *, replace: bool) -> None:
    """Put an operator in the table. `op` names the public function, for the error message."""
    name = operator.name
    namespace_name, _, short_name = name.partition("::")
    with registry_lock:
        is_built_in = namespace_name == "vkarray"
        if name in operators and (is_built_in or not replace):
            remedy = (
                "A built-in operator cannot be replaced"
                if is_built_in
                else "Pass replace=True to redefine it"
            )
            raise ValueError(
                f"{op}: {name} is defined twice, at {operators[name]._place} "
                f"and at {operator._place}. {remedy}"
            )
        operators[name] = operator
        setattr(
            namespaces.setdefault(namespace_name, Namespace(namespace_name)), short_name, operator
        )


def table() -> dict[str, tuple[str, ...]]:
    """Map each operator's name to the dispatch keys at which it has a kernel.

    Operators whose names start with an underscore are internal steps, and are left out.

    >>> vk.ops.table()["vkarray::add"]
    ('texture3d', 'texture2d', 'buffer')
    """
    plugins.load()
    with registry_lock:
        return {name: operators[name].keys for name in sorted(operators) if "::_" not in name}


def namespace(name: str) -> Namespace:
    """`vk.ops.<name>`."""
    if not name.startswith("_"):
        plugins.load()
    if name not in namespaces:
        raise AttributeError(f"No operator is registered in the namespace {name!r}")
    return namespaces[name]
