"""One dispatch of a plan: built once from a shader and its operands, then recorded at each call."""

import copy
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vkarray._core import shapes
from vkarray._dispatch import glsl
from vkarray._dispatch.constants import Constants, Value, reach
from vkarray._dispatch.operands import Operand, Scalar
from vkarray._dispatch.source import Source, uses_subgroups
from vkarray._runtime.binding import api
from vkarray._runtime.block import Block
from vkarray._runtime.context import Context
from vkarray._runtime.device import Device, context
from vkarray._runtime.encoder import Command
from vkarray._runtime.faults import Fault
from vkarray._runtime.pipelines import Variant
from vkarray._runtime.subgroups import WRONG_SIZE
from vkarray._storage.kinds import Storage
from vkarray._storage.placement import channels_first

# Past this, `index_t` has 64 bits. The margin lets a loop step beyond its end without wrapping.
_NARROW_INDICES = 1 << 30
_WIDE_INDICES = 1 << 62
# About the most that one dispatch may cost, in bytes moved: a few tenths of a second on a small
# GPU. Desktop drivers reset a device that spends 2 s on one.
_DISPATCH_COST = 1 << 33
# A card's speed goes with its memory, so there a dispatch may cost this share of it.
_HEAP_SHARE = 0.5
# Under these modes, which a strict shader sets, the device's own conversion rounds as NumPy does.
_EXACT_FLOAT16 = ("shaderRoundingModeRTEFloat16", "shaderDenormPreserveFloat16")
_KEPT_NAN = ("shaderSignedZeroInfNanPreserveFloat32", "shaderSignedZeroInfNanPreserveFloat64")


@dataclass(frozen=True)
class Work:
    """The arguments of `Plan.launch`, which describes them."""

    shader: str
    groups: int
    threads: int
    reads: Mapping[str, Operand]
    writes: Mapping[str, Operand]
    values: Mapping[str, Value]
    defines: Mapping[str, object]
    generated: Mapping[str, str]
    per_operand: Mapping[str, Mapping[str, object]]
    strict: bool
    fault: Fault | None
    cost: int | None
    stepped: bool = False  # whether it is one of `Plan.repeated`
    piece: range | None = None  # the groups to run, if not all

    @property
    def whole_cost(self) -> int:
        operands = {**self.writes, **self.reads}.values()
        return self.cost or sum(x.size * x.dtype.itemsize for x in operands)


def pieces(device: Device, work: Work) -> list[Work]:
    """`work` as dispatches that are each short. Workgroups never wait on one another."""
    most = _DISPATCH_COST
    if device.kind == "discrete":
        most = max(most, int(context(device).heap.size * _HEAP_SHARE))
    count = min(round(work.whole_cost / most), work.groups)
    if count <= 1:
        return [work]
    groups, step = range(work.groups), shapes.ceil_div(work.groups, count)
    return [replace(work, piece=groups[first : first + step]) for first in groups[::step]]


class Launch:
    def __init__(self, op: str, device: Device, work: Work) -> None:
        opened = context(device)
        operands = {**work.writes, **work.reads}
        buffers = {name: x for name, x in operands.items() if not x.is_texture}
        textures = {name: x for name, x in operands.items() if x.is_texture}
        scalars = {name: v for name, v in work.values.items() if isinstance(v, Scalar)}
        assert not any(texture.offset for texture in textures.values())

        wide = needs_wide_indices(op, device, work)
        constants = Constants(wide)
        if work.stepped:
            constants.add_step()
        for name in buffers:
            constants.add_address(name)
        for name, scalar in scalars.items():
            constants.add_scalar(name, scalar)
        unsteady = not opened.pipelines.subgroups.steady
        checked = unsteady and uses_subgroups(work.shader, work.generated)
        if fault := work.fault or (WRONG_SIZE if checked else None):
            constants.add_fixed_address("fault_log", opened.faults.address)
            constants.add("fault_code", opened.faults.code(fault))
        if checked:
            constants.add("wrong_size_code", opened.faults.code(WRONG_SIZE))
        for name, texture in textures.items():
            constants.add(f"{name}_nchw", channels_first(texture.layout.shape))
        for name, value in {**work.values, "groups": work.groups}.items():
            if name not in scalars:
                constants.add(name, value)
        groups = len(work.piece) if work.piece else work.groups
        if work.piece:
            constants.add("piece_bounds", (work.piece.start, work.piece.stop))

        size = len(constants.data)
        spilled = size > opened.pipelines.push_bytes
        variant = _variant(device, work, constants.declaration(spilled), wide, checked)
        cost = work.whole_cost * groups // work.groups
        self._command = opened.pipelines.command(variant, groups, 8 if spilled else size, cost)
        self._context = opened
        self.may_fault = fault is not None
        self._dispatch = _watched(opened) if self.may_fault else opened.stream.dispatch
        self._spill = opened.pool.buffers(size) if spilled else None
        self._block = api.ffi.new("char[]", size) if spilled else self._command.constants
        self._bytes = memoryview(api.ffi.buffer(self._block))
        self._bytes[:] = constants.data
        self.tensors = [x.slot for x in operands.values()]
        self._pack = constants.varying.pack_into
        self._leading: tuple[Any, ...] = (self._bytes, 0)  # the first arguments of `_pack`
        self._buffers = [(x.slot, x.offset, name in work.writes) for name, x in buffers.items()]
        self._scalars = [(s.slot, glsl.encoder(op, s.dtype)) for s in scalars.values()]
        self._textures = [
            (x.slot, self._command.views + binding, name in work.writes)
            for binding, (name, x) in enumerate(textures.items())
        ]

    def set_step(self, step: int) -> None:
        """Give `p.step` a value, which is packed anew at each recording."""
        self._leading = (self._bytes, 0, step)

    def at_step(self, step: int) -> "Launch":
        """The same command, with a step of its own."""
        twin = copy.copy(self)
        twin.set_step(step)
        return twin

    @property
    def self_contained(self) -> bool:
        """Whether it is one command, with all its constants in it."""
        return self._spill is None

    def record(self, slots: Sequence[Any], dispatch: Callable[..., None] | None = None) -> None:
        """Call with the stream's lock held. `dispatch` may stand in for the stream's."""
        reads: list[Block] = []
        writes: list[Block] = []
        packed = [*self._leading]
        for slot, offset, written in self._buffers:
            tensor = slots[slot]
            block = tensor._cell.block
            packed.append(tensor._offset + offset + block.address)
            (writes if written else reads).append(block)
        if self._scalars:  # a test is quicker than an empty loop
            for slot, encode in self._scalars:
                packed.append(encode(slots[slot]))
        if self._textures:
            for slot, descriptor, written in self._textures:
                block = slots[slot]._cell.block
                descriptor.imageView = block.view
                (writes if written else reads).append(block)
        self._pack(*packed)
        if self._spill is None:
            (dispatch or self._dispatch)(self._command, reads, writes)
            return
        # Too many constants to push: they travel in the command buffer to a block of their own.
        block = self._context.pool.take(self._spill)
        try:
            self._context.transfers.update(block, self._block, len(self._bytes))
            self._command.constants[0:8] = struct.pack("<Q", block.address)
            self._dispatch(self._command, [*reads, block], writes)
        finally:
            self._spill.free.append(block)


@dataclass(frozen=True)
class Loop:
    """Launches that run once for each step. It stays small, so a cache may hold many long ones."""

    body: Sequence[Launch]
    steps: range

    def record(self, slots: Sequence[Any]) -> None:
        for step in self.steps:
            for launch in self.body:
                launch.set_step(step)
                launch.record(slots)


def _watched(opened: Context) -> Callable[..., None]:
    """The stream's `dispatch`, for a kernel that may report a fault."""

    def dispatch(command: Command, reads: Sequence[Block], writes: Sequence[Block]) -> None:
        opened.faults.expect()
        opened.stream.dispatch(command, reads, writes)

    return dispatch


def unrolled(launches: Iterable[Launch | Loop]) -> Iterator[Launch]:
    for each in launches:
        if isinstance(each, Loop):
            yield from (launch.at_step(step) for step in each.steps for launch in each.body)
        else:
            yield each


def needs_wide_indices(op: str, device: Device, work: Work) -> bool:
    operands = [*work.reads.values(), *work.writes.values()]
    spans = [shapes.span(x.shape, x.strides) for x in operands]
    largest = max(
        work.groups * work.threads,
        *map(reach, work.values.values()),
        *(x.size for x in operands),
        *(high - low for low, high in spans),
    )
    if largest > _NARROW_INDICES and not device.features["shaderInt64"]:
        raise ValueError(
            f"{op}: indices reach {largest}, but without the feature shaderInt64 "
            f"the limit is {_NARROW_INDICES}"
        )
    if largest > _WIDE_INDICES:
        raise ValueError(f"{op}: indices reach {largest}, but the limit is {_WIDE_INDICES}")
    return largest > _NARROW_INDICES


def _variant(device: Device, work: Work, constants: str, wide: bool, checked: bool) -> Variant:
    operands, pipelines = {**work.writes, **work.reads}, context(device).pipelines
    defines = {
        "THREADS": work.threads,
        "SUBGROUP": device.limits["subgroupSize"],
        "CHECKS_SUBGROUP": checked,
        "BASIC_SUBGROUPS": pipelines.basic_subgroups,
        "LAVAPIPE": device.driver.startswith("llvmpipe"),
        "WIDE": wide,
        "HAS_INT64": device.features["shaderInt64"],
        "HAS_FLOAT64": device.features["shaderFloat64"],
        "HAS_FLOAT16": device.features["shaderFloat16"],
        "LOOSE_DIVISION": work.strict and not pipelines.divides_exactly,
        "FUSED_FMA": work.strict and pipelines.fuses_fma,
        "LOSES_NAN": work.strict and not all(device.limits[mode] for mode in _KEPT_NAN),
        "PACKS_FLOAT16": work.strict and all(device.limits[mode] for mode in _EXACT_FLOAT16),
        **{f"{name}_t": glsl.type_of(x.dtype) for name, x in operands.items()},
        **({"IS_PIECE": True} if work.piece else {}),
        **work.defines,
    }
    accessors: list[tuple[str, dict[str, object]]] = []
    images = 0
    for name, x in operands.items():
        macros = {
            "NAME": name,
            "ELEMENT": glsl.type_of(x.dtype),
            "DTYPE": x.dtype.name,
            "BYTES": x.dtype.itemsize,
            "WRITTEN": name in work.writes,
            **work.per_operand.get(name, {}),
        }
        if x.is_texture:
            macros["BINDING"] = images
            macros["IS_3D"] = x.storage is Storage.TEXTURE_3D
            macros["PACKS_CHANNELS"] = len(x.layout.shape) > 2
            images += 1
        accessors.append(("access/texture.glsl" if x.is_texture else "access/buffer.glsl", macros))
        if "ACCESS" in macros:
            accessors.append((str(macros.pop("ACCESS")), macros))

    def compose() -> str:
        source = Source(defines, work.generated)
        source.include("core/index.glsl")
        source.write(constants)
        if work.fault or checked:
            source.include("core/fault.glsl")
        for path, macros in accessors:
            source.expand(path, macros)
        source.include(work.shader)
        source.include("core/main.glsl")
        return str(source)

    key = (work.shader, constants, repr((defines, accessors, work.generated)), work.strict)
    return Variant(key, compose, work.threads, images, work.strict)
