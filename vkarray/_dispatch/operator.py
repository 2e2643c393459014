"""An operator: its schema, a kernel for each dispatch key, and the lookup of a call's signature.

A signature is the cached handler of all calls with the same argument types and attributes.
"""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import index
from typing import Any, TypeAlias, TypeVar

from vkarray._core.caches import Cache
from vkarray._core.concurrency import new_lock
from vkarray._dispatch.schema import Schema, check_target
from vkarray._dispatch.signature import Kernel, Signature, plans
from vkarray._graph.tensors import TensorBase
from vkarray._storage.kinds import Storage

F = TypeVar("F", bound=Callable[..., Any])

STORAGES = tuple(storage.value for storage in Storage)
KEYS = (*STORAGES, "composite", "host")

operators: dict[str, "Operator"] = {}
registry_lock = new_lock()
# The key is `(operator._id, has_out, *argument types, *attributes)`. An argument's type is its
# `TensorType` or its Python type. Hot paths call `recent_signature` directly.
signatures: Cache[Hashable, Signature] = Cache(8192)
recent_signature: Callable[[Any], Signature | None] = signatures.recent.get

# Nested dicts with one level for each type in a call, which is quicker than hashing a tuple of
# them. `remember` fills one, and `clear_call_caches` empties them all.
InlineCache: TypeAlias = dict[Any, Any]
_MAX_REMEMBERED = 4096
_remembered: list[InlineCache] = []  # the cache of each entry


def remember(cache: InlineCache, path: Sequence[Any], value: Any) -> None:
    """Set `cache[path[0]][path[1]]...` to a signature, or to code that holds some."""
    if len(_remembered) >= _MAX_REMEMBERED:
        _clear_inline_caches()
    _remembered.append(cache)
    for key in path[:-1]:
        cache = cache.setdefault(key, {})
    cache[path[-1]] = value


def _clear_inline_caches() -> None:
    for cache in _remembered:
        cache.clear()
    _remembered.clear()


def caller_location() -> str:
    """The file and line of the nearest caller outside vkarray's registration code."""
    frame = sys._getframe()
    internal_packages = (__package__, "vkarray._kernels.elementwise", "vkarray._api.extension")
    while frame.f_back and frame.f_globals.get("__package__") in internal_packages:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


class Operator:
    """An operator in the table, as returned by `vk.ops.define`. Call it to run it.

    Positional arguments are operands, and keyword arguments are attributes. A call runs the kernel
    registered for the tensors' storage, or else the first of "buffer", "composite" and "host".

    >>> scale = vk.ops.define("example::scale_by")
    >>> @scale.kernel("composite")
    ... def _(x, *, factor):
    ...     return x * factor
    >>> scale(vk.asarray([1, 2]), factor=3).tolist()
    [3, 6]
    >>> scale.keys
    ('composite',)
    """

    __module__ = "vkarray.ops"
    # The positions or names of arguments that are symbolic sizes. Signatures omit their values.
    _sizes: frozenset[int | str] = frozenset()

    def __init__(self, name: str, schema: Schema) -> None:
        self.name = name
        # A built-in's cache key is its name, so callers can build the key before it is imported.
        self._id: Hashable = name if name.startswith("vkarray::") else self
        self._op = name.removeprefix("vkarray::")  # the name for error messages
        self._schema = schema
        self._check = schema.check
        self._place = caller_location()  # the file and line that defined it
        self._kernels: dict[str, Kernel] = {}
        self._singles: InlineCache = {}
        self._pairs: InlineCache = {}

    def _is_safe_under_mask(self, *args: Any) -> bool:
        """Whether it is safe to compute this elementwise call on elements that a mask excludes."""
        return False

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    @property
    def keys(self) -> tuple[str, ...]:
        """The dispatch keys that have a kernel."""
        return tuple(key for key in KEYS if key in self._kernels)

    def kernel(self, *keys: str, planned: bool = False) -> Callable[[F], F]:
        """A decorator that registers a function as the kernel at each of `keys`.

        It is called with the operator's arguments: NumPy arrays at "host", VkTensors at the others.
        A `planned` kernel is instead called once for each set of shapes, as `(plan, out, *operands,
        **attributes)`, and describes its dispatches. Its stable form is `vk.ops.shader_kernel`.
        """
        return self._register(keys, planned=planned, lazy=None)

    def _register(
        self, keys: Sequence[str], *, planned: bool, lazy: Callable[..., bool] | None
    ) -> Callable[[F], F]:
        names = [key.strip().lower() if isinstance(key, str) else key for key in keys]
        allowed = STORAGES if planned else KEYS
        if not names or any(name not in allowed for name in names):
            raise ValueError(f"{self.name}: kernel keys {keys} must be among {', '.join(allowed)}")
        if planned and self._schema.result is None:
            raise ValueError(f"{self.name}: a planned kernel needs a result rule")
        location = caller_location()

        def register(function: F) -> F:
            with registry_lock:
                for name in names:
                    if name in self._kernels:
                        raise ValueError(
                            f"{self.name}: the {name} kernel is registered twice, "
                            f"at {self._kernels[name].place} and at {location}"
                        )
                self._kernels |= dict.fromkeys(names, Kernel(function, planned, location, lazy))
                clear_call_caches()
            return function

        return register

    def __call__(self, *args: Any, **attrs: Any) -> Any:
        if self._check is not None:
            self._check(*args, **attrs)
        return self._run(args, attrs, False)  # no `out`

    def single(self, x: Any) -> Any:
        """A fast path for `self(x)`."""
        if self._check is not None:
            self._check(x)
        x_type = x._type if isinstance(x, TensorBase) else type(x)
        try:
            signature = self._singles[x_type]
        except KeyError:
            remember(self._singles, [x_type], signature := self.signature(x_type))
        return signature.call(x)

    def pair(self, a: Any, b: Any) -> Any:
        """A fast path for `self(a, b)`."""
        if self._check is not None:
            self._check(a, b)
        first = a._type if isinstance(a, TensorBase) else type(a)
        second = b._type if isinstance(b, TensorBase) else type(b)
        try:
            signature = self._pairs[first][second]
        except KeyError:
            remember(self._pairs, [first, second], signature := self.signature(first, second))
        return signature.call(a, b)

    def signature(self, *types: Any, has_out: bool = False, **attrs: Hashable) -> Signature:
        """The handler of calls with these argument types and attributes. It skips `check`."""
        key = self._id, has_out, *types, *attrs.items()
        return signatures.get(key) or signatures.add(key, Signature(self, types, attrs, has_out))

    def into(self, out: TensorBase, /, *args: Any, **attrs: Any) -> Any:
        """Write the result to `out`, as if the operands had been copied first. Returns `out`."""
        if not self._schema.elementwise:
            return self._assign(out, self(*args, **attrs))
        if self._check is not None:
            self._check(*args, **attrs)
        return self._run((*args, out), attrs, True)

    def cached_plan(self, *kinds: Hashable, **attrs: Hashable) -> Any:
        """The cached handler of calls with these argument types and attributes, or `None`."""
        return None if self._check else signatures.get((self._id, False, *kinds, *attrs.items()))

    def _run(self, args: tuple[Any, ...], attrs: Mapping[str, Any], has_out: bool) -> Any:
        """Run a call that `check` has passed. With `has_out`, the last argument is `out`."""
        key: tuple[Any, ...] = (self._id, has_out)
        for arg in args:
            key += (arg._type if isinstance(arg, TensorBase) else type(arg),)
        positional = args
        # The value of a size attribute is not in the key. It is passed after the arguments.
        if attrs and self._sizes:
            for name, value in attrs.items():
                if name not in self._sizes:
                    key += ((name, value),)
                elif type(value) is tuple:
                    key, args = (*key, name, len(value)), (*args, tuple(map(index, value)))
                else:
                    key, args = (*key, name), (*args, value)
        elif attrs:
            key += (*attrs.items(),)
        try:
            signature = recent_signature(key) or signatures.get(key)
        except TypeError:  # an unhashable attribute, which only unplanned kernels accept
            return Signature(self, key[2 : 2 + len(positional)], attrs, has_out).call(*args)
        if signature is None:
            signature = signatures.add(
                key, Signature(self, key[2 : 2 + len(positional)], attrs, has_out)
            )
        return signature.call(*args)

    def _assign(self, out: TensorBase, result: TensorBase) -> Any:
        """Copy a computed result to `out`, and return `out`."""
        check_target(self._op, result._layout, out._layout, broadcast=self._schema.elementwise)
        return operators["vkarray::copy"].into(out, result)

    def _copy(self, x: TensorBase) -> Any:
        return operators["vkarray::copy"](x, storage=Storage.BUFFER)

    def _choose(self, storage: Storage) -> tuple[str, Kernel]:
        """The dispatch key and the kernel that serve a call on this storage."""
        for key in (storage.value, Storage.BUFFER.value, "composite", "host"):
            if key in self._kernels:
                return key, self._kernels[key]
        raise NotImplementedError(
            f"{self.name}: no kernel serves {storage.value}; there are kernels at {self.keys}"
        )


def clear_call_caches() -> None:
    """Clear the caches of signatures and plans, so that every call chooses its kernel again."""
    signatures.clear()
    plans.clear()
    _clear_inline_caches()
