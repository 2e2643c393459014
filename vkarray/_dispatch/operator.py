"""An operator: its schema, a kernel per key, and the way from a call to a plan."""

import contextlib
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from vkarray._core import dtypes
from vkarray._core.concurrency import new_lock
from vkarray._core.errors import OperandTypeError
from vkarray._dispatch import direct, plugins
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.plan import MovedError, Plan
from vkarray._dispatch.schema import Call, Schema, check_target, resolve
from vkarray._dispatch.upward import Tensors
from vkarray._runtime.device import default_device, narrowed
from vkarray._storage.cell import Stored, may_overlap, same_elements
from vkarray._storage.kinds import Storage, as_preference
from vkarray._storage.layout import Layout

F = TypeVar("F", bound=Callable[..., Any])

STORAGES = tuple(storage.value for storage in Storage)
KEYS = (*STORAGES, "composite", "host")
_NUMBERS = (int, float, complex, np.bool_, np.number)
_PLAN_CAPACITY = 4096

operators: dict[str, "Operator"] = {}
registry_lock = new_lock()
_plans: dict[Hashable, Plan] = {}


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


def _remember(signature: Hashable, plan: Plan) -> None:
    """Takes no lock, since a finalizer that struck under it might wait for a device."""
    while len(_plans) >= _PLAN_CAPACITY:
        with contextlib.suppress(RuntimeError, StopIteration):  # another thread changed it
            _plans.pop(next(iter(_plans)), None)
    _plans[signature] = plan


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
        signature: list[Any] = [self]
        for arg in args:
            signature.append(arg._layout if isinstance(arg, Stored) else type(arg))
        try:
            plan = _plans.get((*signature, *attrs.items()) if attrs else tuple(signature))
        except TypeError:  # an unhashable attribute, which only a direct kernel can take
            plan = None
        if plan is not None:
            try:
                return plan.run(args)
            except MovedError:
                pass
        return self._first_call(args, attrs, None)

    def pair(self, a: Any, b: Any) -> Any:
        """`self(a, b)`, by a shorter way, for Python's operators."""
        first: Any = a._layout if isinstance(a, Stored) else type(a)
        second: Any = b._layout if isinstance(b, Stored) else type(b)
        plan = _plans.get((self, first, second))
        if plan is not None and self._check is None:
            try:
                return plan.run((a, b))
            except MovedError:
                pass
        return self(a, b)

    def into(self, out: Stored, /, *args: Any, **attrs: Any) -> Any:
        """Write the result to `out`, as if the operands had been copied first. Returns `out`."""
        if not self._schema.elementwise:
            return self._assign(out, self(*args, **attrs))
        if self._check is not None:
            self._check(*args, **attrs)
        signature: list[Any] = [self]
        for slot, arg in enumerate(args):
            if isinstance(arg, Stored):
                if arg is not out and may_overlap(arg, out) and not same_elements(arg, out):
                    arg = operators["vkarray::copy"](arg, storage=Storage.BUFFER)
                    args = (*args[:slot], arg, *args[slot + 1 :])
                signature.append(arg._layout)
            else:
                signature.append(type(arg))
        plan = _plans.get((*signature, *attrs.items(), "out", out._layout))
        if plan is not None:
            try:
                return plan.run((*args, out))
            except MovedError:
                pass
        return self._first_call(args, attrs, out)

    def cached_plan(self, *kinds: Hashable, **attrs: Hashable) -> Plan | None:
        """The plan for these layouts and types, if any, for a caller that will skip the look-up."""
        return None if self._check else _plans.get((self, *kinds, *attrs.items()))

    def _assign(self, out: Stored, result: Stored) -> Any:
        check_target(self._op, result._layout, out._layout, broadcast=self._schema.elementwise)
        return operators["vkarray::copy"].into(out, result)

    def _first_call(self, args: Sequence[Any], attrs: Mapping[str, Any], out: Stored | None) -> Any:
        """The slow way: check the call, choose a kernel, and plan it or run it."""
        plugins.load()
        if any(kernel.planned for kernel in self._kernels.values()):
            args = self._as_operands(args)
        kinds = [arg._layout if isinstance(arg, Stored) else type(arg) for arg in args]
        target = None if out is None else out._layout
        signature: Any = (self, *kinds, *attrs.items(), *(("out", target) if target else ()))
        call = resolve(self._op, self._schema, args, kinds, attrs)
        key, kernel = self._choose(target.storage if target else call.key)
        # A Buffer kernel sees textures only if it serves them too.
        staged = key == Storage.BUFFER and self._kernels.get(STORAGES[1]) is not kernel
        if not kernel.planned:
            result = direct.run(self.name, key, kernel.function, staged, call, args, attrs)
            return result if out is None else self._assign(out, result)

        plan = _plans.get(signature)
        if plan is None:
            plan = self._plan(Storage(key), kernel, staged, call, args, kinds, attrs, target)
            _remember(signature, plan)
        try:
            return plan.run(tuple(args) if out is None else (*args, out))
        except MovedError:
            return self._first_call(args, attrs, out)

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
    ) -> Plan:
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
        plan.seal(len(args) if call.single else slice(len(args), len(args) + len(outs)))
        return plan
