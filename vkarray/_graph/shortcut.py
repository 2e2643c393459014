"""Generated code for an eager operator that is called often and takes a single dispatch.

Such a call can spend longer in Python than on the device. A "shortcut" does what `Executable.run`
does, without its loops and lists, and has guards in place of the look-up of the plan.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from vkarray._compiler import glsl
from vkarray._compiler.kernels import CompiledLaunch
from vkarray._compiler.trace import Trace
from vkarray._core import activity
from vkarray._graph.graph import Graph
from vkarray._graph.recording import recorders
from vkarray._graph.tensors import TensorHooks, TensorType
from vkarray._runtime.block import Bin
from vkarray._storage.layout import alignment_of


class SingleDispatch(NamedTuple):
    """An eager call with one launch and one result. It writes no argument, and cannot raise."""

    op: str
    graph: Graph
    launch: CompiledLaunch
    tensor_arguments: Sequence[tuple[int, TensorType]]  # each with its position
    result: tuple[Bin, TensorType, tuple[int, ...], tuple[int, ...]]  # ends with shape and strides


def generate(
    call: SingleDispatch,
    args: Sequence[Any],
    on_miss: Callable[..., Any],
    general: Callable[..., Any],
) -> Callable[..., Any]:
    """A function for calls with the layouts of `args`. It passes any others to `on_miss`.

    It calls `general` during a capture or a profile, and where `Executable.run` would not succeed.
    """
    parameters = ", ".join(f"a{at}" for at in range(len(args)))
    trace = Trace(on_miss=f"miss({parameters})")
    name, tensors, result_slot = trace.name, call.tensor_arguments, len(args)
    for at, tensor_type in tensors:
        x = args[at]
        trace.require(f"a{at}._shape == {name(x._shape)}")
        if not tensor_type.whole:
            trace.require(f"a{at}._strides == {name(x._strides)}")
            alignment = alignment_of(tensor_type.dtype)
            trace.require(f"{'' if x._offset % alignment else 'not '}a{at}._offset % {alignment}")

    launch, graph, stream = call.launch, name(call.graph), name(call.graph.stream)
    offsets = {at: f" + a{at}._offset" for at, tensor_type in tensors if not tensor_type.whole}
    per_call = [
        f"b{x.slot}.address{offsets.get(x.slot, '')}" + (f" + {x.offset}" if x.offset else "")
        for x in launch.buffers
    ]
    per_call += [f"{name(glsl.encoder(call.op, x.dtype))}(a{x.slot})" for x in launch.scalars]
    per_call_format, prepacked_format = launch.constants.split_formats(len(per_call))
    prepacked = prepacked_format.pack(*launch.constant_values)
    writes, reads = ("".join(f"b{n}, " for n in slots) for slots in (launch.writes, launch.reads))
    memories = "".join(f"a{at}._memory, " for at, _ in tensors)
    are_ready = " and ".join(
        f"(b{at} := a{at}._memory.block) is not None and a{at}._type is {name(tensor_type)}"
        for at, tensor_type in tensors
    )
    bin, result_type, shape, strides = map(name, call.result)
    body = f"""\
with {stream}.lock:
    if {stream}.busy is None and not ({name(recorders)} or {name(activity.open_profiles)}):
        try:
            {stream}.busy = True
            if {graph}.memories or {graph}.unrecorded:
                {graph}.flush_if_needed(({memories}))
            if {are_ready or True}:
                x = {name(object.__new__)}({name(TensorHooks.cls)})
                x._memory = memory = {graph}.new_memory({bin})
                x._type, x._shape, x._strides = {result_type}, {shape}, {strides}
                x._offset, b{result_slot} = 0, memory.block
                {stream}.dispatch(
                    {name(launch.kernel)},
                    {name(per_call_format.pack)}({", ".join(per_call)}) + {name(prepacked)},
                    {launch.groups}, {launch.cost}, ({writes}), ({reads}),
                )
                return x
        finally:
            {stream}.busy = None
return {name(general)}({parameters})"""
    for line in body.splitlines():
        trace.write(line)
    return trace.function(f"{parameters}, miss={name(on_miss)}")
