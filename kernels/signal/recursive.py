"""Recursive (IIR) filters, parallel along each signal as well as across signals.

A signal is cut into chunks, and a thread filters each from a guess of the filter's state, which is
at first zero. Where one chunk's last state differs from the next one's guess, a scan with powers of
the transition matrix carries the difference on, and corrects every later guess. The scan has twice
the working precision. After two such trials, the rounding errors are those of a serial filter.
"""

import numpy as np

from vkarray._compiler.operands import Divisor, Operand
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.registry import define
from vkarray._dispatch.schema import Result
from vkarray._kernels.elementwise import Literal, apply, assign
from vkarray._kernels.signal.axes import as_signals
from vkarray._runtime.vendors import data_bytes_per_thread
from vkarray._tensor.tensor import VkTensor

# The most samples that a thread filters in one dispatch, which keeps it under lavapipe's limit on
# loop iterations. Signals no longer than this are not worth a scan.
MAX_CHUNK = 2048
_MIN_CHUNK = 64
# Chunks are sized to give about this many threads.
_TARGET_THREADS = 1 << 16
# A workgroup's chunks, and the bytes of each that are in shared memory at a time.
_THREADS = 64
# From this many interleaved signals on, consecutive threads load across them.
_MIN_ACROSS = 8
# One trial is exact but for rounding. From a state of zero, though, a strong tone in the stop band
# causes a transient whose rounding errors can be hundreds of times those of a serial filter.
_TRIALS = 2
# The states that one level of the scan combines. It is a power of two.
_RUN = 16
# The loop iterations of a thread in one dispatch of the feedback shader.
_FEEDBACK_ITERATIONS = 1 << 14


def _result(
    x: VkTensor, coefficients: VkTensor, initial: object, powers: object, *, axis: int
) -> list[Result]:
    sections, _, taps = coefficients.shape
    state_shape = (*x.shape[:axis], *x.shape[axis + 1 :], sections * (taps - 1))
    return [Result(x.shape, coefficients.dtype), Result(state_shape, coefficients.dtype)]


# Filters a non-empty `x` along `axis`, and returns the result and the final state.
#   coefficients: (sections, 2, order + 1), the b and a of each section. a[0] is 1.
#   initial: the state to start from, which is broadcast, or None for zeros.
#   powers: (count, 2, n, n), the high and low words of the real transition matrix to the powers
#     1, 2, 4 and so on, below the signal's length. With None, each signal is filtered serially.
cascade = define("vkarray::_cascade", result=_result)


@cascade.kernel("buffer", planned=True)
def _cascade(
    plan: Plan,
    outputs: list[Operand],
    x: Operand,
    coefficients: Operand,
    initial: Operand | None,
    powers: Operand | None,
    *,
    axis: int,
) -> None:
    y, state = map(plan.contiguous_target, outputs)
    if x.dtype != y.dtype and not x.dtype.kind == y.dtype.kind == "f":
        x = plan.contiguous(x, y.dtype)
    x = as_signals(plan, x, axis)
    outer, size, inner = x.shape
    sections, _, taps = coefficients.shape
    zero = Literal(y.dtype.type(0))
    # A thread holds its next tile in registers, beside its coefficients and state.
    tile_bytes = data_bytes_per_thread(plan.registers) // 4

    def filter_chunks(starts: Operand, ends: Operand, chunk_size: int, steps: int = 1) -> None:
        all_chunks = starts.size // state.shape[-1]
        with plan.repeated(range(steps)):
            plan.launch(
                "signal/cascade.comp",
                ceil_div(all_chunks, _THREADS),
                threads=_THREADS,
                reads={"x": x, "coefficients": coefficients},
                writes={"y": y, "starts": starts, "ends": ends},
                values={
                    "size": size,
                    "x_strides": x.strides,
                    "inner": Divisor(inner),
                    "chunks": Divisor(all_chunks // (outer * inner)),
                    "all_chunks": all_chunks,
                    "chunk_size": chunk_size,
                    "is_trial": np.int32(ends is not state),
                },
                defines={
                    "SECTIONS": sections,
                    "ORDER": taps - 1,
                    "TILE": tile_bytes // y.dtype.itemsize,
                    "ACROSS": inner >= _MIN_ACROSS,
                },
                cost=all_chunks * chunk_size * (2 + sections * taps // 4) * y.dtype.itemsize,
            )

    if powers is None:
        plan.copy(state, initial or zero)
        filter_chunks(state, state, min(size, MAX_CHUNK), steps=ceil_div(size, MAX_CHUNK))
        return
    chunk_size = min(max(ceil_pow2(x.size // _TARGET_THREADS), _MIN_CHUNK), MAX_CHUNK)
    shape = (outer * inner, ceil_div(size, chunk_size), state.shape[-1])
    starts, corrections = plan.temporary(shape, y.dtype), plan.temporary(shape, y.dtype)
    plan.copy(starts, zero)
    if initial:
        plan.copy(starts.narrow(1, 0, 1).reshape(*state.shape), initial)
    for _ in range(_TRIALS):
        filter_chunks(starts, corrections, chunk_size)
        with plan.scratch():
            _scan(plan, _as_words(corrections), powers, chunk_size)
        assign(plan, starts, apply(plan, "add", starts, corrections))
    filter_chunks(starts, state, chunk_size)


def _as_words(x: Operand) -> Operand:
    """A contiguous `x` as real numbers, under a first axis that has only the high words."""
    real = dtypes.real_part(x.dtype)
    parts = x.dtype.itemsize // real.itemsize
    flat = Operand(x.slot, x.layout, (x.size * parts,), (1,), real, x.offset)
    return flat.reshape(1, *x.shape[:-1], x.shape[-1] * parts)


def _scan(plan: Plan, states: Operand, powers: Operand, span: int) -> None:
    """Replace what each `span` samples add to the state by what all earlier ones have added.

    `states` has the shape (words, signals, count, n).
    """
    _, signals, count, n = states.shape
    runs = ceil_div(count, _RUN)
    totals = plan.temporary((2, signals, runs, n), states.dtype)

    def walk(*, down: bool) -> None:
        plan.launch(
            "signal/carry.comp",
            ceil_div(signals * runs, plan.threads // n),
            reads={"power": powers.narrow(0, span.bit_length() - 1, 1)},
            writes={"states": states, "totals": totals},
            values={
                "count": count,
                "runs": Divisor(runs),
                "all_runs": signals * runs,
                "states_low": (states.shape[0] - 1) * states.strides[0],
                "totals_low": totals.strides[0],
                "down": np.int32(down),
            },
            defines={"STATES": n, "RUN": _RUN, "WORD_BITS": 8 * states.dtype.itemsize},
            strict=True,
            cost=states.size * n * states.dtype.itemsize,
        )

    if runs > 1:
        walk(down=False)
        _scan(plan, totals, powers, span * _RUN)
    walk(down=True)


# Divides each row of `x` by the polynomial `a`, where a[0] is 1. The last `a.size - 1` results are
# the remainder, which is the filter's state. The order may be any, but each row is serial.
feedback = define("vkarray::_feedback", result=lambda x, a: Result(x.shape, x.dtype))


@feedback.kernel("buffer", planned=True)
def _feedback(plan: Plan, out: Operand, x: Operand, a: Operand) -> None:
    y, order = plan.contiguous_target(out), a.size - 1
    rows, size = x.size // x.shape[-1], x.shape[-1] - order
    threads = min(max(ceil_pow2(order), plan.subgroup), plan.threads)
    samples = max(_FEEDBACK_ITERATIONS // (ceil_div(order, threads) + 2), 1)
    plan.copy(y, x)
    with plan.repeated(range(ceil_div(size, samples))):
        plan.launch(
            "signal/feedback.comp",
            rows,
            threads=threads,
            reads={"a": plan.contiguous(a)},
            writes={"y": y},
            values={"size": size, "order": order, "samples": samples},
            cost=rows * min(samples, size) * order * y.dtype.itemsize,
        )
