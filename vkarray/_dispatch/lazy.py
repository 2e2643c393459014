"""Calls of lazy operators: generated Python that checks guards and appends a graph node.

A lazy operator computes nothing at the call, so that its node can be fused with later ones. The
call is traced once with symbols for its sizes, and each comparison of a size becomes a guard. The
generated function, a "variant", then serves all calls that pass those guards.

A "size argument" is an int or a tuple of ints that is symbolic too, such as `shape=` of `full`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vkarray._compiler import glsl
from vkarray._compiler.expression import nodes
from vkarray._compiler.kernels import NARROW_INDICES
from vkarray._compiler.operands import Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._compiler.steps import Launch, may_raise
from vkarray._compiler.symbolic import Shapes, code, hint, inputs
from vkarray._compiler.trace import Trace
from vkarray._core import shapes
from vkarray._dispatch import planning
from vkarray._dispatch.schema import Result, as_sizes, check_target, resolve
from vkarray._graph import appending
from vkarray._graph.graph import graph_of
from vkarray._graph.tensors import TensorBase, TensorType, new_tensor
from vkarray._storage import layout as layouts
from vkarray._storage.kinds import Storage

# What a variant returns if its guards fail while `Signature` searches for one that matches.
GUARD_FAILED: Any = object()
# A kernel may reject a larger operand. Such a call runs immediately, so that it raises the error
# itself.
_MAX_LAZY_ELEMENTS = 1 << 36


class LazyOperation:
    """A graph node's operator. It implements the protocol `_graph.structure.Operation`."""

    def __init__(
        self, generator: "VariantGenerator", key: Storage, result_type: TensorType | None
    ) -> None:
        self.name, self.key = generator.operator.name, key
        self.result_type, self._generator = result_type, generator
        self.argument_types: Sequence[Any] = generator.argument_types
        self.tensor_count = sum(isinstance(each, TensorType) for each in self.argument_types)
        # A tensor has three entries in `Graph.arguments`: its shape, strides and offset.
        self.argument_count = len(self.argument_types) + 2 * self.tensor_count
        self.out_type: TensorType | None = (
            None if result_type else self.argument_types[generator.positional_count]
        )
        self.writes_view = self.out_type is not None and not self.out_type.whole
        self.reads_element = self.name == "vkarray::_element" and key is Storage.BUFFER
        self.may_raise = False

    def add_to(
        self, plan: Plan, args: Sequence[Any], argument_index: int, result_slot: int
    ) -> None:
        # The kernel takes plan operands. The result rule takes tensors (here without memory) and
        # plain numbers.
        generator, kernel_args, rule_args = self._generator, [], []
        plan.name, plan.key = self.name, self.key
        for arg_type, arg in zip(self.argument_types, args, strict=True):
            if isinstance(arg_type, TensorType):
                kernel_args.append(arg)
                rule_args.append(new_tensor(arg_type, None, arg.shape, arg.strides))
            elif isinstance(arg_type, str):  # a size argument
                kernel_args.append(arg)
                rule_args.append(arg)
            else:
                kernel_args.append(planning.scalar_operand(plan, argument_index, arg_type))
                rule_args.append(generator.sample_scalars[len(rule_args)])
            argument_index += 3 if isinstance(arg_type, TensorType) else 1
        attrs = generator.attributes(kernel_args)
        # Run the result rule even with `out=`, because it adds the guards that relate the
        # operands' sizes.
        result_rule = generator.operator._schema.result
        shape = Result(*result_rule(*rule_args[: generator.positional_count], **attrs)).shape
        if self.result_type is None:
            out = kernel_args[generator.positional_count]
            assert shape == out.shape or shapes.broadcasts_to(shape, out.shape)
        else:
            result = self.result_type
            sizes = as_sizes(plan.op, shape)
            layout = layouts.contiguous(result.device, sizes, result.dtype, result.storage)
            out = plan.allocate(layout, result_slot)
        function, operands = generator.kernel.function, kernel_args[: generator.positional_count]
        planning.run_kernel(
            plan, function, [out], operands, attrs, generator.via_buffers, single=True
        )


class VariantGenerator:
    """Generates the variants of one signature (operator, types, attributes) for a lazy kernel."""

    def __init__(
        self,
        operator: Any,
        kernel: Any,
        via_buffers: bool,
        argument_types: Sequence[Any],
        size_names: Sequence[str],
        attrs: Mapping[str, Any],
        has_out: bool,
    ) -> None:
        self.operator, self.kernel, self.via_buffers = operator, kernel, via_buffers
        self.positional_count = len(argument_types) - int(has_out)
        # For each positional argument, then `out`, then each size attribute: a `TensorType`, a
        # number's type, or a string ("size" or the attribute's name) if it is a size argument.
        self.argument_types: list[Any] = [
            *("size" if at in operator._sizes else x for at, x in enumerate(argument_types)),
            *size_names,
        ]
        # One call's scalar arguments, as samples for result rules, which use only their types.
        self.sample_scalars: dict[int, Any] = {}
        self._size_names, self._attrs, self._has_out = size_names, attrs, has_out
        self._operations: dict[Any, LazyOperation] = {}

    def attributes(self, args: Sequence[Any]) -> dict[str, Any]:
        """The call's keyword arguments: the fixed ones, and the sizes at the end of `args`."""
        sizes = args[len(args) - len(self._size_names) :]
        return {**self._attrs, **dict(zip(self._size_names, sizes, strict=True))}

    def variant(
        self, args: Sequence[Any], on_miss: Callable[..., Any], retry: Callable[..., Any]
    ) -> Callable[..., Any]:
        """Generate a function for calls like this one, which has already passed its checks.

        If its guards fail, the function calls `on_miss` with the same arguments. An extra last
        argument overrides `on_miss`. If `Graph.append` asks for a retry, it calls `retry`.
        """
        # In the generated code, the arguments are named a0, a1 and so on.
        parameters = ", ".join(f"a{at}" for at in range(len(args)))
        trace = Trace(on_miss=f"miss({parameters})")
        memories, arguments, symbolic = self._trace_arguments(trace, args)
        op = self.operator._op
        positional, attrs = symbolic[: self.positional_count], self.attributes(symbolic)
        call = resolve(op, self.operator._schema, positional, attrs)
        assert call.results is not None and call.single
        (layout,) = call.results
        out = symbolic[self.positional_count] if self._has_out else None
        if out is not None:
            check_target(op, layout, out._layout, broadcast=True)

        key_name, _ = self.operator._choose(call.key if out is None else out.storage)
        key = Storage(key_name)
        result_type = call.types[0] if out is None else None
        operation = LazyOperation(self, key, result_type)
        if (layout if out is None else out).size:
            self._check_kernel(trace, operation, call.device, args)
        # Variants share equal operations, because the graph compares them by identity.
        operation = self._operations.setdefault((key, result_type, operation.may_raise), operation)
        limit = _MAX_LAZY_ELEMENTS if call.device.features["shaderInt64"] else NARROW_INDICES
        element_counts = [
            layout.size,
            *(math.prod(x._shape) for x in symbolic if isinstance(x, TensorBase)),
        ]
        is_small_enough = all(count <= limit for count in element_counts)
        is_lazy = is_small_enough and self.kernel.lazy(*positional, **attrs)

        if result_type:
            size = code(trace, layout.size * layout.dtype.itemsize)
            shape, strides = code(trace, layout.shape), code(trace, layout.strides)
            appending.write_result(trace, result_type, shape, strides, size)
        else:
            size = "0"
            trace.write(f"out = a{self.positional_count}")
        appending.write_append(
            trace,
            graph_of(call.device),
            operation,
            appending.Node(memories, f"({arguments})", size),
            is_lazy=is_lazy,
            on_retry=f"{trace.name(retry)}({parameters})",
        )
        return trace.function(f"{parameters}, miss={trace.name(on_miss)}")

    def _trace_arguments(
        self, trace: Trace, args: Sequence[Any]
    ) -> tuple[list[str], str, list[Any]]:
        """Source code for the node's memories and arguments, and symbolic copies of `args`."""
        memories, arguments, symbolic = [], "", []
        shape_symbols = Shapes(trace)
        for at, (arg_type, x) in enumerate(zip(self.argument_types, args, strict=True)):
            if not isinstance(arg_type, TensorType):
                arguments += f"a{at}, "
                if not isinstance(arg_type, str):
                    self.sample_scalars[at] = x
                symbolic.append(inputs(trace, f"a{at}", x) if isinstance(arg_type, str) else x)
                continue
            memories.append(f"m{at}")
            trace.write(f"m{at} = a{at}._memory")
            if arg_type.storage is not Storage.BUFFER:  # another thread may move it to a buffer
                trace.require(f"a{at}._type is {trace.name(arg_type)}")
            if arg_type.rank:
                trace.write(f"shape{at} = a{at}._shape")
            shape_code = f"shape{at}" if arg_type.rank else "()"
            shape = shape_symbols.read(shape_code, x._shape)
            if arg_type.whole:  # not a view, so its strides and offset follow from its shape
                arguments += f"{shape_code}, None, 0, "
                strides = shapes.contiguous_strides(shape)
            else:
                arguments += f"{shape_code}, a{at}._strides, a{at}._offset, "
                strides = inputs(trace, f"a{at}._strides", x._strides)
            symbolic.append(new_tensor(arg_type, None, shape, strides))
        return memories, arguments, symbolic

    def _check_kernel(
        self, trace: Trace, operation: LazyOperation, device: Any, args: Sequence[Any]
    ) -> None:
        """Plan this call once, so that the kernel's errors are raised now and not at the flush.

        This also finds whether the kernel reports device errors, and adds range checks for scalar
        arguments to the trace.
        """
        plan = Plan(operation.name, operation.key, device, len(args) + 1)
        kernel_args, position_of_entry = [], []
        for at, (arg_type, x) in enumerate(zip(self.argument_types, args, strict=True)):
            is_tensor = isinstance(arg_type, TensorType)
            kernel_args.append(Operand.of(at, x._layout) if is_tensor else hint(x))
            position_of_entry += [at] * (3 if is_tensor else 1)  # entries of `Graph.arguments`
        operation.add_to(plan, kernel_args, argument_index=0, result_slot=len(args))
        operation.may_raise = any(map(may_raise, plan.steps))
        step_inputs = (
            step.values.values() if isinstance(step, Launch) else nodes(step.value)
            for step in plan.steps
        )
        for scalar in dict.fromkeys(
            x for each in step_inputs for x in each if isinstance(x, Scalar)
        ):
            at = position_of_entry[scalar.slot]
            if not _always_fits(self.argument_types[at], scalar.dtype):
                check = f"{trace.name(glsl.encoder(plan.op, scalar.dtype))}(a{at})"
                if self.argument_types[at] is int:
                    limits = np.iinfo(scalar.dtype if scalar.dtype.kind in "iu" else np.int64)
                    check = f"if not {limits.min} <= a{at} <= {limits.max}: {check}"
                trace.write(check)


def _always_fits(number_type: type, dtype: Any) -> bool:
    """Whether every number of this type converts to `dtype`. A float may overflow to infinity."""
    if issubclass(number_type, np.generic):
        return bool(np.can_cast(number_type, dtype, "same_kind" if dtype.kind in "fc" else "safe"))
    # A Python int is unbounded, so it always fits only bool.
    fitting_kinds = {float: "bfc", complex: "bc"}.get(number_type, "b")
    return number_type is bool or dtype.kind in fitting_kinds
