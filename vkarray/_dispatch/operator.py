"""An operator: its schema, a kernel per key, and the way from a call to a plan."""

import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from operator import is_not
from typing import Any, TypeAlias, TypeVar

import numpy as np

from vkarray._core import dtypes
from vkarray._core.caches import remember
from vkarray._core.concurrency import new_lock
from vkarray._core.errors import OperandTypeError
from vkarray._dispatch import direct, plugins
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.plan import Plan
from vkarray._dispatch.schema import Call, Schema, check_target, resolve
from vkarray._dispatch.sealed import MovedError, SealedPlan
from vkarray._dispatch.upward import Tensors
from vkarray._runtime.device import default_device, narrowed
from vkarray._storage.cell import Stored, clashes
from vkarray._storage.kinds import Storage, as_preference
from vkarray._storage.layout import Layout

F = TypeVar("F", bound=Callable[..., Any])
# The operator, each tensor's layout and each number's type, then the attributes as pairs.
Signature: TypeAlias = tuple[Any, ...]

STORAGES = tuple(storage.value for storage in Storage)
KEYS = (*STORAGES, "composite", "host")
_NUMBERS = (int, float, complex, np.bool_, np.number)
_PLAN_CAPACITY = 4096
_INTO = "into"  # ends the signature of a call whose last argument takes the result

operators: dict[str, "Operator"] = {}
registry_lock = new_lock()
_plans: dict[Signature, SealedPlan] = {}


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    planned: bool
    place: str


def caller_place() -> str:
    """The file and line of the nearest caller outside the code that registers."""
    frame = sys._getframe()
    registering = (__package__, "vkarray._kernels.elementwise", "vkarray._api.extension")
    while frame.f_back and frame.f_globals.get("__package__") in registering:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


class Operator:
    """Call it to run it. Positional arguments are operands; keyword arguments are attributes."""

    __module__ = "vkarray.ops"

    def __init__(self, name: str, schema: Schema) -> None:
        self.name = name
        self._op = name.removeprefix("vkarray::")
        self._schema = schema
        self._check = schema.check
        self._place = caller_place()
        self._kernels: dict[str, Kernel] = {}

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys that have a kernel."""
        return tuple(key for key in KEYS if key in self._kernels)

    def kernel(self, *keys: str, planned: bool = False) -> Callable[[F], F]:
        """A decorator that registers a function as the kernel at each of `keys`.

        It is called with the operator's arguments: NumPy arrays at "host", VkTensors at the others.
        A `planned` kernel is instead called once per signature, as `(plan, out, *operands,
        **attributes)`, and describes its dispatches. Its stable form is `vk.ops.shader_kernel`.
        """
        names = [key.strip().lower() if isinstance(key, str) else key for key in keys]
        allowed = STORAGES if planned else KEYS
        if not names or any(name not in allowed for name in names):
            raise ValueError(f"{self.name}: kernel keys {keys} must be among {', '.join(allowed)}")
        if planned and self._schema.result is None:
            raise ValueError(f"{self.name}: a planned kernel needs a result rule")
        place = caller_place()

        def register(function: F) -> F:
            with registry_lock:
                for name in names:
                    if name in self._kernels:
                        raise ValueError(
                            f"{self.name}: the {name} kernel is registered twice, "
                            f"at {self._kernels[name].place} and at {place}"
                        )
                self._kernels |= dict.fromkeys(names, Kernel(function, planned, place))
                _plans.clear()
            return function

        return register

    def __call__(self, *args: Any, **attrs: Any) -> Any:
        if self._check is not None:
            self._check(*args, **attrs)
        return self._run(self._signature(args, attrs.items() if attrs else ()), args)

    def pair(self, a: Any, b: Any) -> Any:
        """`self(a, b)`, by a shorter way, for Python's operators."""
        if self._check is not None:
            return self(a, b)
        first = a._layout if isinstance(a, Stored) else type(a)
        second = b._layout if isinstance(b, Stored) else type(b)
        return self._run((self, first, second), (a, b))

    def into(self, out: Stored, /, *args: Any, **attrs: Any) -> Any:
        """Write the result to `out`, as if the operands had been copied first. Returns `out`."""
        if not self._schema.elementwise:
            return self._assign(out, self(*args, **attrs))
        if self._check is not None:
            self._check(*args, **attrs)
        operands = []
        for arg in args:
            if arg is not out and isinstance(arg, Stored) and clashes(arg, out):
                arg = operators["vkarray::copy"](arg, storage=Storage.BUFFER)
            operands.append(arg)
        operands.append(out)
        return self._run(self._signature(operands, (*attrs.items(), _INTO)), operands)

    def cached_plan(self, *kinds: Hashable, **attrs: Hashable) -> SealedPlan | None:
        """The plan for these layouts and types, if any, for a caller that will skip the look-up."""
        return None if self._check else _plans.get((self, *kinds, *attrs.items()))

    def _signature(self, args: Sequence[Any], rest: Collection[Any]) -> Signature:
        parts: list[Any] = [self]
        for arg in args:
            parts.append(arg._layout if isinstance(arg, Stored) else type(arg))
        if rest:
            parts += rest
        return tuple(parts)

    def _run(self, signature: Signature, args: Sequence[Any]) -> Any:
        """Run a call that `check` has passed.

        Where the arguments are always the same few, writing the signature out saves a tenth.
        """
        try:
            plan = _plans.get(signature)
        except TypeError:  # an unhashable attribute, which only a direct kernel can take
            plan = None
        if plan is None:
            return self._first_call(signature, args)
        try:
            return plan.run(args)
        except MovedError:
            pass
        return self._run(self._signature(args, signature[1 + len(args) :]), args)

    def _first_call(self, signature: Signature, given: Sequence[Any]) -> Any:
        """The slow way: check the call, choose a kernel, and plan it or run it."""
        plugins.load()
        rest = signature[1 + len(given) :]
        into = signature[-1] is _INTO
        args, attrs = (given[:-1], dict(rest[:-1])) if into else (given, dict(rest))
        if any(kernel.planned for kernel in self._kernels.values()):
            operands = [*self._as_operands(args), *given[len(args) :]]
            if any(map(is_not, operands, given)):
                return self._run(self._signature(operands, rest), operands)
        kinds = signature[1 : 1 + len(args)]
        target = signature[len(given)] if into else None
        call = resolve(self._op, self._schema, args, kinds, attrs)
        key, kernel = self._choose(target.storage if target else call.key)
        # A Buffer kernel sees textures only if it serves them too.
        staged = key == Storage.BUFFER and self._kernels.get(STORAGES[1]) is not kernel
        if not kernel.planned:
            result = direct.run(self.name, key, kernel.function, staged, call, args, attrs)
            return self._assign(given[-1], result) if into else result

        hash(signature)  # which raises for an attribute that no plan can be kept for
        plan = self._plan(Storage(key), kernel, staged, call, args, kinds, attrs, target)
        remember(_plans, signature, plan, _PLAN_CAPACITY)
        return self._run(signature, given)

    def _assign(self, out: Stored, result: Stored) -> Any:
        check_target(self._op, result._layout, out._layout, broadcast=self._schema.elementwise)
        return operators["vkarray::copy"].into(out, result)

    def _as_operands(self, args: Sequence[Any]) -> list[Any]:
        """Upload host arrays and lists, to the device of the first tensor."""
        first = next((arg._layout for arg in args if isinstance(arg, Stored)), None)

        def convert(arg: Any) -> Any:
            if isinstance(arg, (Stored, *_NUMBERS)) or (
                arg is None and not self._schema.elementwise
            ):
                return arg
            if arg is None or isinstance(arg, str | bytes | dict | set):
                raise OperandTypeError(f"{self._op}: {arg!r} is neither an array nor a number")
            device = first.device if first else default_device()
            return Tensors.from_host(self._op, arg, device, as_preference(self._op, None))

        return [convert(arg) for arg in args]

    def _choose(self, storage: Storage) -> tuple[str, Kernel]:
        for key in (storage.value, Storage.BUFFER.value, "composite", "host"):
            if key in self._kernels:
                return key, self._kernels[key]
        raise NotImplementedError(
            f"{self.name}: no kernel serves {storage.value}; there are kernels at {self.keys}"
        )

    def _plan(
        self,
        key: Storage,
        kernel: Kernel,
        staged: bool,
        call: Call,
        args: Sequence[Any],
        kinds: Sequence[object],
        attrs: Mapping[str, Any],
        target: Layout | None,
    ) -> SealedPlan:
        assert call.results is not None
        copy = operators["vkarray::copy"]._kernels[Storage.BUFFER].function
        if target is None:
            plan = Plan(self.name, key, call.device, kinds, copy)
            outs = [plan.allocate(layout) for layout in call.results]
        else:
            check_target(self._op, call.results[0], target, broadcast=True)
            plan = Plan(self.name, key, call.device, [*kinds, target], copy, has_target=True)
            outs = [Operand.of(len(args), target)]

        def placeholder(slot: int, kind: object) -> Operand | Scalar | None:
            if isinstance(kind, Layout):
                x = Operand.of(slot, kind)
                return plan.dense_target(x, load=True) if staged and x.is_texture else x
            if args[slot] is None:
                return None
            dtype = dtypes.dtype_of(args[slot])
            weak = dtype if isinstance(dtype, type) else None
            return Scalar(slot, narrowed(call.device, dtypes.as_dtype(self._op, dtype)), weak)

        if not outs or any(x.size for x in outs):
            operands = [placeholder(slot, kind) for slot, kind in enumerate(kinds)]
            written = [plan.dense_target(x) if staged and x.is_texture else x for x in outs]
            kernel.function(plan, written[0] if call.single else written, *operands, **attrs)
        return plan.seal(len(args) if call.single else slice(len(args), len(args) + len(outs)))
