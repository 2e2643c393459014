"""A signature: the cached handler for an operator's calls with given types and attributes.

For example, `x + y` on any two contiguous float32 matrices in buffers has one signature. Its kernel
runs in one of three ways:

- lazily: a "variant", a generated function with guards on the sizes, appends a node to the graph;
- eagerly: its launches are planned once for each set of exact sizes, and recorded at the call;
- directly: a kernel that is not planned is a Python function that runs at every call.
"""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from operator import is_not
from typing import Any

import numpy as np

from vkarray._compiler import overlap
from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.caches import Cache
from vkarray._core.errors import OperandTypeError
from vkarray._dispatch import direct, planning, plugins
from vkarray._dispatch.lazy import GUARD_FAILED, VariantGenerator
from vkarray._dispatch.schema import Call, check_target, resolve
from vkarray._graph import shortcut
from vkarray._graph.eager import Executable
from vkarray._graph.recording import Variable
from vkarray._graph.tensors import (
    TensorBase,
    TensorHooks,
    TensorType,
    alias,
    as_operand,
    detach_snapshots,
    share_memory,
)
from vkarray._runtime.device import Device, context, default_device
from vkarray._storage.kinds import Storage, as_preference
from vkarray._storage.layout import alignment_of

_NUMBER_TYPES: tuple[Any, ...] = (bool, int, float, complex)
_MAX_VARIANTS = 32
# A node with more tensors than this, such as a long `stack`, would take long to trace.
_MAX_LAZY_TENSORS = 33
# Generating an eager call's shortcut takes as long as about this many calls.
_SHORTCUT_RUNS = 64

# The plans of eager operators, by signature, shapes, strides and alignments.
plans: Cache[Hashable, Executable] = Cache(8192)
_recent_plan = plans.recent.get


@dataclass(frozen=True)
class Kernel:
    """A registered kernel. `place` is the file and line that registered it."""

    function: Callable[..., Any]
    planned: bool  # whether it adds steps to a `Plan`, rather than computing a result
    place: str
    lazy: Callable[..., bool] | None = None  # whether a call may be deferred; `None` if eager


def _return_guard_failed(*_: Any) -> Any:
    """A variant's miss handler while `_try_other_variants` searches."""
    return GUARD_FAILED


class Signature:
    """Handles one operator's calls with the same types and attributes, at any sizes.

    `call` takes the positional arguments, `out` if any, and then the attributes that are symbolic
    sizes, such as `shape=` of `full`. It is an inline cache, set to whichever handler served the
    last call: a variant, a shortcut, `_run_eager`, or `_slow_path`, which creates variants and
    eager plans.
    """

    def __init__(
        self,
        operator: Any,
        argument_types: Sequence[Any],
        attrs: Mapping[str, Any],
        has_out: bool,
        device: Device | None = None,
    ) -> None:
        """`device` says that the calls have no tensor, and are made while it is the default."""
        self.call: Callable[..., Any] = self._slow_path
        self._operator, self._argument_types, self._has_out = (
            operator,
            tuple(argument_types),
            has_out,
        )
        self._size_names = [name for name in attrs if name in operator._sizes]
        self._attrs = {name: value for name, value in attrs.items() if name not in operator._sizes}
        self._variants: list[Callable[..., Any]] = []  # most recently used first
        self._generators: dict[Kernel, VariantGenerator] = {}
        tensors = [
            (at, arg_type)
            for at, arg_type in enumerate(argument_types)
            if isinstance(arg_type, TensorType)
        ]
        # The positions of the tensors that cover their memory contiguously. For each other tensor,
        # its position and the byte alignment that vector loads need.
        self._whole_positions = [at for at, arg_type in tensors if arg_type.whole]
        self._view_alignments = [
            (at, alignment_of(arg_type.dtype)) for at, arg_type in tensors if not arg_type.whole
        ]
        if any(arg_type.masked for _, arg_type in tensors):  # an `x[mask]` of unknown length
            self.call = lambda *args: TensorHooks.call_masked(
                operator, *self._split_arguments(args), has_out
            )
        elif not (tensors or device or attrs.get("device")):
            # `with device:` may change the default between calls.
            on_device = functools.cache(
                functools.partial(Signature, operator, argument_types, attrs, has_out)
            )
            self.call = lambda *args: on_device(default_device()).call(*args)

    def _split_arguments(self, args: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Split `call`'s arguments into positional ones, with any `out`, and attributes."""
        count = len(self._argument_types)
        return tuple(args[:count]), self._attrs | dict(
            zip(self._size_names, args[count:], strict=True)
        )

    def _try_other_variants(self, *args: Any) -> Any:
        """Called when the guards of the most recent variant fail."""
        variants = self._variants
        for variant in variants[1:]:
            if (result := variant(*args, _return_guard_failed)) is not GUARD_FAILED:
                self._variants = [variant, *(each for each in variants if each is not variant)]
                self.call = variant
                return result
        return self._slow_path(*args)

    def _plan_key(self, args: Sequence[Any]) -> Hashable:
        """The key in `plans`: all that an eager plan depends on, apart from the types."""
        key: tuple[Any, ...] = (
            (self, *args[len(self._argument_types) :]) if self._size_names else (self,)
        )
        for at in self._whole_positions:
            key += (args[at]._shape,)
        for at, alignment in self._view_alignments:
            x = args[at]
            key += x._shape, x._strides, not x._offset % alignment
        return key

    def _run_eager(self, *args: Any) -> Any:
        key = self._plan_key(args)
        executable = _recent_plan(key) or plans.get(key)
        if executable is None:
            return self._slow_path(*args)
        if executable.shortcut:
            self.call = executable.shortcut
            return executable.shortcut(*args)
        executable.runs += 1
        if (
            executable.runs == _SHORTCUT_RUNS
            and executable.single_dispatch
            and not self._size_names
        ):
            general = functools.partial(self._run_executable, executable)
            executable.shortcut = shortcut.generate(
                executable.single_dispatch, args, self._run_eager, general
            )
        return self._run_executable(executable, *args)

    def _run_executable(self, executable: Executable, *args: Any) -> Any:
        if self._has_out and (operands := self._copy_overlapping_operands(args)) is not args:
            return self._operator._run(*self._split_arguments(operands), True)
        result = executable.run(args[: len(self._argument_types)] if self._size_names else args)
        return self._retry(*args, written=executable.written) if result is None else result

    def _copy_overlapping_operands(self, args: Sequence[Any]) -> Sequence[Any]:
        """Copy each operand that overlaps `out`, unless it is exactly the same elements.

        Otherwise one GPU thread could overwrite an element before another reads it.
        """
        out = args[len(self._argument_types) - 1]

        def overlaps_out(x: Any) -> bool:
            if not isinstance(x, TensorBase) or not share_memory(x, out) or not out.size:
                return False
            a, b = as_operand(x), as_operand(out)
            return not overlap.same_elements(a, b, b.shape) and overlap.overlap(a, b)

        copied = [
            at for at, x in enumerate(args[: len(self._argument_types) - 1]) if overlaps_out(x)
        ]
        if not copied:
            return args
        return [self._operator._copy(x) if at in copied else x for at, x in enumerate(args)]

    def _retry(self, *args: Any, written: Sequence[int] = ()) -> Any:
        """Dispatch again, after a texture has moved or an output was found to have snapshots.

        A snapshot is a copy-on-write view, which must take its copy before a write. `written` has
        the positions of the arguments that the call writes; the default is that of `out`.
        """
        out_position = [len(self._argument_types) - 1] if self._has_out else []
        for at in written or out_position:
            with context(args[at].device).stream.lock:  # no thread may add a snapshot meanwhile
                detach_snapshots(args[at]._memory)
        return self._operator._run(*self._split_arguments(args), self._has_out)

    def _slow_path(self, *call_args: Any) -> Any:
        """Check the call and choose a kernel. Then trace it, plan it or run it directly."""
        plugins.load()
        operator, (operands, attrs) = self._operator, self._split_arguments(call_args)
        operand_count = len(operands) - int(self._has_out)
        if any(kernel.planned for kernel in operator._kernels.values()):
            converted = (*self._as_operands(operands[:operand_count]), *operands[operand_count:])
            if any(map(is_not, converted, operands)):
                return operator._run(converted, attrs, self._has_out)
        # Another thread may move a texture to a buffer meanwhile, so work on private aliases.
        aliases = [alias(x) if isinstance(x, TensorBase) else x for x in operands]
        if any(
            isinstance(x, TensorBase) and x._type is not expected_type
            for x, expected_type in zip(aliases, self._argument_types, strict=True)
        ):
            return operator._run(operands, attrs, self._has_out)

        call = resolve(operator._op, operator._schema, aliases[:operand_count], attrs)
        dispatch_key, kernel = operator._choose(
            aliases[-1]._type.storage if self._has_out else call.key
        )
        # A buffer kernel gets textures directly only if it is registered for them too.
        via_buffers = (
            dispatch_key == Storage.BUFFER
            and operator._kernels.get(Storage.TEXTURE_2D) is not kernel
        )
        if not kernel.planned:
            args = operands[:operand_count]
            result = direct.run(
                operator.name, dispatch_key, kernel.function, via_buffers, call, args, attrs
            )
            return operator._assign(operands[-1], result) if self._has_out else result

        hash(tuple(attrs.items()))  # raises if an attribute cannot be part of a cache key
        if self._has_out:
            assert call.results is not None
            check_target(operator._op, call.results[0], aliases[-1]._layout, broadcast=True)
        size_attributes = call_args[len(operands) :]
        tensor_count = len(self._whole_positions) + len(self._view_alignments)
        if kernel.lazy and tensor_count <= _MAX_LAZY_TENSORS:
            if kernel not in self._generators:
                self._generators[kernel] = VariantGenerator(
                    operator,
                    kernel,
                    via_buffers,
                    self._argument_types,
                    self._size_names,
                    self._attrs,
                    has_out=self._has_out,
                )
            variant = self._generators[kernel].variant(
                [*aliases, *size_attributes], on_miss=self._try_other_variants, retry=self._retry
            )
            self._variants = [variant, *self._variants[: _MAX_VARIANTS - 1]]
            self.call = variant
        else:
            executable = self._plan_eager(
                Storage(dispatch_key), kernel, via_buffers, call, aliases, attrs
            )
            plans.add(self._plan_key([*aliases, *size_attributes]), executable)
            self.call = self._run_eager
        return self.call(*call_args)

    def _as_operands(self, args: Sequence[Any]) -> list[Any]:
        """Convert the arguments to plain numbers, or to tensors on the first tensor's device."""
        op, elementwise = self._operator._op, self._operator._schema.elementwise
        first_type = next((arg._type for arg in args if isinstance(arg, TensorBase)), None)

        def convert(arg: Any) -> Any:
            if isinstance(arg, (TensorBase, np.bool_, np.number)) or (
                arg is None and not elementwise
            ):
                return arg
            if isinstance(arg, _NUMBER_TYPES):
                return (
                    arg
                    if type(arg) in (*_NUMBER_TYPES, Variable)
                    else self._convert_number_subclass(arg)
                )
            if arg is None or isinstance(arg, str | bytes | dict | set):
                raise OperandTypeError(f"{op}: {arg!r} is neither an array nor a number")
            device = first_type.device if first_type else default_device()
            return TensorHooks.from_host(op, arg, device, as_preference(op, None))

        return [convert(arg) for arg in args]

    def _convert_number_subclass(self, number: Any) -> Any:
        """Convert a number such as an `IntEnum` to a NumPy scalar.

        It becomes a plain Python number instead if it is a fill value, or if NumPy has no dtype for
        it that fits `out`.
        """
        array = np.asarray(number)
        fits_out = not self._has_out or dtypes.same_kind(
            array.dtype, self._argument_types[-1].dtype
        )
        if self._operator._op in ("full", "_fill") or array.dtype == object or not fits_out:
            return next(
                number_type(number)
                for number_type in _NUMBER_TYPES
                if isinstance(number, number_type)
            )
        return array[()]

    def _plan_eager(
        self,
        dispatch_key: Storage,
        kernel: Kernel,
        via_buffers: bool,
        call: Call,
        args: Sequence[Any],
        attrs: Mapping[str, Any],
    ) -> Executable:
        """Run a planned kernel at this call's exact sizes, and compile its launches."""
        assert call.results is not None
        operator, operand_count = self._operator, len(args) - int(self._has_out)
        plan = Plan(operator.name, dispatch_key, call.device, len(args))
        operands = [
            Operand.of(at, x._layout)
            if isinstance(x, TensorBase)
            else planning.scalar_operand(plan, at, type(x))
            for at, x in enumerate(args)
        ]
        outs = operands[operand_count:] or [plan.allocate(layout) for layout in call.results]
        planning.run_kernel(
            plan, kernel.function, outs, operands[:operand_count], attrs, via_buffers, call.single
        )
        # `out`, or else the results, have the slots after the operands.
        returned_slots = (
            operand_count if call.single else slice(operand_count, operand_count + len(outs))
        )
        return Executable(
            plan, self._argument_types, () if self._has_out else call.types, returned_slots
        )
