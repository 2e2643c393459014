"""Erosion and dilation of binary images, and the operations that are built from them.

Each function packs its images at 32 pixels to a word, and unpacks only its result.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from vkarray._api.arguments import TensorLike
from vkarray._api.array_creation.basic import zeros_like
from vkarray._api.operands import with_shape
from vkarray._core import dtypes, shapes
from vkarray._scipy.ndimage.arguments import (
    Output,
    image_axes,
    output_dtype,
    per_axis,
    store_output,
)
from vkarray._scipy.ndimage.structures import (
    MAX_PIXELS,
    PackedStructure,
    as_binary_image,
    as_structure,
    upload_runs,
)
from vkarray._scipy.parameters import on_host
from vkarray._tensor import host
from vkarray._tensor.ops import ops
from vkarray._tensor.tensor import VkTensor

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_hit_or_miss",
    "binary_opening",
    "binary_propagation",
    "iterate_structure",
]

Axes: TypeAlias = int | Iterable[int] | None
Origin: TypeAlias = int | Iterable[int]

# Up to this many iterations run without a check for convergence, which would wait for the device.
_MAX_UNCHECKED_ITERATIONS = 256
# The iterations before the first such check.
_FIRST_BATCH = 16
# Union-find works on each pair of neighbours, so a larger structure is iterated instead.
_MAX_FLOOD_NEIGHBORS = 243


class _Morphology:
    """One call's checked arguments. `bits` is its packed input, and `mask` its packed mask."""

    def __init__(
        self,
        op: str,
        input: TensorLike,
        output: Output,
        axes: Axes,
        mask: TensorLike | None = None,
        border_value: int = 0,
    ) -> None:
        self.op, self.x = op, as_binary_image(op, input)
        self.axes = image_axes(op, axes, self.x.ndim)
        self.border = bool(shapes.as_int(op, "border_value", border_value))
        # As in SciPy, a dtype as `output` still gives bool.
        self.output = output if isinstance(output, VkTensor | np.ndarray) else None
        self.dtype = dtypes.BOOL if self.output is None else output_dtype(op, output, self.x)
        dtypes.require_kind(op, "output", self.dtype, "biuf")
        self.width = self.x.shape[-1] if self.x.ndim else 1
        self.bits = self._pack(self.x)
        self.mask = None if mask is None else self._pack(as_binary_image(op, mask, self.x.device))

    def _pack(self, x: VkTensor) -> VkTensor:
        if x.shape != self.x.shape:
            raise RuntimeError(f"{self.op}: mask has shape {x.shape}, but needs {self.x.shape}")
        return ops._pack_rows(with_shape(x, x.shape or (1,)))

    def result(self, bits: VkTensor) -> Any:
        image = with_shape(ops._unpack_rows(bits, width=self.width), self.x.shape)
        return store_output(self.op, image.astype(self.dtype, copy=False), self.output)

    def neighbors(
        self, structure: TensorLike | None, origin: Origin, *, reflected: bool = False
    ) -> PackedStructure:
        """The structure over all axes of the image. A dilation uses it `reflected`."""
        op, rank = self.op, len(self.axes)
        structure = as_structure(structure, rank)
        if structure.ndim != rank or not structure.size:
            raise RuntimeError(
                f"{op}: structure has shape {structure.shape}, but needs {rank} non-empty axes"
            )
        shifts = [shapes.as_int(op, "origin", x) for x in per_axis(op, "origin", origin, rank)]
        # As in SciPy, the structure's axes are in the image's order, whatever that of `axes`. So
        # are the origins, if no axis is left out.
        in_order = sorted(self.axes)
        shift_of = dict(zip(in_order if rank == self.x.ndim else self.axes, shifts, strict=True))
        shape, center = [1] * self.x.ndim, [0] * self.x.ndim
        for axis, size in zip(in_order, structure.shape, strict=True):
            middle = size // 2 + shift_of[axis]
            shape[axis], center[axis] = size, size - 1 - middle if reflected else middle
            if not -size <= center[axis] < size:
                raise IndexError(
                    f"{op}: origin {origin} is outside a structure of {structure.shape}"
                )
        structure = np.flip(structure) if reflected else structure
        return PackedStructure.of(structure.reshape(shape), tuple(center))

    def erode(
        self, bits: VkTensor, structure: TensorLike | None, origin: Origin, iterations: int
    ) -> VkTensor:
        return self.apply(bits, self.neighbors(structure, origin), iterations, erodes=True)

    def dilate(
        self, bits: VkTensor, structure: TensorLike | None, origin: Origin, iterations: int
    ) -> VkTensor:
        neighbors = self.neighbors(structure, origin, reflected=True)
        return self.apply(bits, neighbors, iterations, erodes=False)

    def apply(
        self, bits: VkTensor, neighbors: PackedStructure, iterations: int, *, erodes: bool
    ) -> VkTensor:
        """Replace each pixel by the AND (if `erodes`) or the OR of its neighbours, repeatedly."""
        iterations = shapes.as_int(self.op, "iterations", iterations)
        runs = upload_runs(self.op, neighbors.runs, bits.device)

        def advance(bits: VkTensor, count: int) -> VkTensor:
            for _ in range(count):
                bits = ops._dilate_rows(
                    bits, runs, self.mask, width=self.width, erodes=erodes, border=self.border
                )
            return bits

        if 1 <= iterations <= _MAX_UNCHECKED_ITERATIONS:
            return advance(bits, iterations)
        can_flood = neighbors.has_center and neighbors.is_symmetric and self.x.size <= MAX_PIXELS
        if iterations >= 1 or not can_flood or neighbors.size > _MAX_FLOOD_NEIGHBORS:
            return self._until_stable(advance, bits, iterations)
        # A change then spreads through the whole of each component of the mask that it reaches.
        bits = advance(bits, 1)
        reached = ops._flood_rows(
            ~zeros_like(bits) if self.mask is None else self.mask,
            upload_runs(self.op, neighbors.earlier_runs, bits.device),
            ~bits if erodes else bits,
            width=self.width,
            joined=neighbors.joined,
        )
        return bits & ~reached if erodes else bits | reached

    def _until_stable(
        self, advance: Callable[[VkTensor, int], VkTensor], bits: VkTensor, iterations: int
    ) -> VkTensor:
        """Iterate until nothing changes, or until a positive `iterations` is reached."""
        # The batches grow by one, so that any cycle's period divides one of them.
        for batch in itertools.count(_FIRST_BATCH):
            if 1 <= iterations <= batch:
                break
            start, bits = bits, advance(bits, batch)
            if (advance(bits, 1) == bits).all():
                return bits
            if iterations >= 1:
                iterations -= batch
            elif (start == bits).all():
                raise RuntimeError(f"{self.op}: the image repeats every {batch} steps, without end")
        return advance(bits, iterations)


def binary_erosion(
    input: TensorLike,
    structure: TensorLike | None = None,
    iterations: int = 1,
    mask: TensorLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """True where every element under the structure is nonzero.

    Only elements where `mask` is nonzero change. With `iterations` below 1 it repeats until nothing
    changes, and raises if that would never happen. `brute_force` selects an algorithm in SciPy, and
    both values give the same result.

    >>> print(vk.scipy.ndimage.binary_erosion([1, 1, 1, 1, 0]).astype(int))
    [0 1 1 0 0]
    """
    call = _Morphology("binary_erosion", input, output, axes, mask, border_value)
    return call.result(call.erode(call.bits, structure, origin, iterations))


def binary_dilation(
    input: TensorLike,
    structure: TensorLike | None = None,
    iterations: int = 1,
    mask: TensorLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """The union of copies of the structure, one at each nonzero element. See `binary_erosion`.

    >>> print(vk.scipy.ndimage.binary_dilation([0, 0, 1, 0, 0]).astype(int))
    [0 1 1 1 0]
    """
    call = _Morphology("binary_dilation", input, output, axes, mask, border_value)
    return call.result(call.dilate(call.bits, structure, origin, iterations))


def binary_opening(
    input: TensorLike,
    structure: TensorLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Origin = 0,
    mask: TensorLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """`binary_erosion` and then `binary_dilation`. It removes what the structure cannot fit in."""
    call = _Morphology("binary_opening", input, output, axes, mask, border_value)
    eroded = call.erode(call.bits, structure, origin, iterations)
    return call.result(call.dilate(eroded, structure, origin, iterations))


def binary_closing(
    input: TensorLike,
    structure: TensorLike | None = None,
    iterations: int = 1,
    output: Output = None,
    origin: Origin = 0,
    mask: TensorLike | None = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """`binary_dilation` and then `binary_erosion`. It fills gaps smaller than the structure.

    The erosion also clears the image's edge, unless `border_value` is 1.
    """
    call = _Morphology("binary_closing", input, output, axes, mask, border_value)
    dilated = call.dilate(call.bits, structure, origin, iterations)
    return call.result(call.erode(dilated, structure, origin, iterations))


def binary_hit_or_miss(
    input: TensorLike,
    structure1: TensorLike | None = None,
    structure2: TensorLike | None = None,
    output: Output = None,
    origin1: Origin = 0,
    origin2: Origin | None = None,
    *,
    axes: Axes = None,
) -> Any:
    """True where all elements under `structure1` are nonzero, and all under `structure2` are zero.

    By default `structure2` is the complement of `structure1`. If `output` is an array, this
    returns `None`.
    """
    call = _Morphology("binary_hit_or_miss", input, output, axes)
    structure1 = as_structure(structure1, len(call.axes))
    misses = call.neighbors(
        ~structure1 if structure2 is None else structure2, origin1 if origin2 is None else origin2
    )
    hits = call.erode(call.bits, structure1, origin1, 1)
    result = call.result(hits & ~call.apply(call.bits, misses, 1, erodes=False))
    return result if call.output is None else None


def binary_propagation(
    input: TensorLike,
    structure: TensorLike | None = None,
    mask: TensorLike | None = None,
    output: Output = None,
    border_value: int = 0,
    origin: Origin = 0,
    *,
    axes: Axes = None,
) -> Any:
    """`binary_dilation` inside `mask`, until nothing changes.

    If the structure is symmetric, has its centre and at most 243 elements, the time does not depend
    on the distance. Any other structure takes a step at a time, and waits for the device.
    """
    call = _Morphology("binary_propagation", input, output, axes, mask, border_value)
    return call.result(call.dilate(call.bits, structure, origin, iterations=0))


def binary_fill_holes(
    input: TensorLike,
    structure: TensorLike | None = None,
    output: Output = None,
    origin: Origin = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Set the zeros that `binary_propagation` cannot reach from outside the image.

    Returns `None` if `output` is an array.

    >>> print(vk.scipy.ndimage.binary_fill_holes([0, 1, 0, 0, 1, 0]).astype(int))
    [0 1 1 1 1 0]
    """
    call = _Morphology("binary_fill_holes", input, output, axes, border_value=1)
    call.mask = ~call.bits
    result = call.result(~call.dilate(zeros_like(call.bits), structure, origin, iterations=0))
    return result if call.output is None else None


def iterate_structure(structure: TensorLike, iterations: int, origin: Origin | None = None) -> Any:
    """The structure whose one dilation equals `iterations` dilations by `structure`.

    It is a NumPy array. With `origin` and two or more iterations, the new origin is returned too.
    """
    op = "iterate_structure"
    given = on_host(structure).copy()
    steps = shapes.as_int(op, "iterations", iterations) - 1
    if steps < 1:
        return given
    margins = [(steps * (size // 2), steps * ((size - 1) // 2)) for size in given.shape]
    result = host.download(binary_dilation(np.pad(given != 0, margins), given, steps))
    if origin is None:
        return result
    return result, [iterations * shift for shift in per_axis(op, "origin", origin, given.ndim)]
