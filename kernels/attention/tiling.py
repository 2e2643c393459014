"""Chooses the attention shader, its tile sizes, and the number of splits of the keys.

decode.comp is for a few query rows. For many, coopmat.comp uses tensor cores and simt.comp does
not. A step is one iteration of a shader's loop over the keys, and a core is an SM or compute unit.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vkarray._compiler import loops
from vkarray._compiler.plan import Plan
from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._kernels.matmul import registers
from vkarray._kernels.matmul.tiling import is_software
from vkarray._runtime import cooperative
from vkarray._runtime.device import context

# The elements of a row that a thread loads at once, as in vector_loader.glsl.
VECTOR_SIZE = 8
# Lavapipe 22 ends loops after 65535 iterations. The margin covers inner loops it does not unroll.
_MAX_LOOP_ITERATIONS = 16384
# For decode.comp, keys are split until each core has this many workgroups.
_GROUPS_PER_CORE = 2
# With fewer query rows than this, a tile would be mostly empty, so decode.comp is used.
_MIN_TILED_ROWS = 16
# The keys and values of a band of heads are read together, so they should fit in the cache.
_BAND_BYTES = 16 << 20

# For decode.comp: the query rows of a workgroup, the keys in flight in a thread group (the threads
# that share a key), and the threads of a workgroup.
_DECODE_ROWS = 4
_DECODE_KEYS_PER_GROUP = 4
_DECODE_THREADS = 256
# The loop that combines the subgroups is unrolled, and each takes registers.
_MAX_DECODE_SUBGROUPS = 16
# What decode.comp needs for addresses and indices.
_DECODE_OTHER_REGISTERS = 48
# Up to this many keys stay in the cache, so one workgroup per query row can afford to reread them.
_MAX_CACHED_KEYS = 8192
_SINGLE_ROW_THREADS = 512
_SINGLE_ROW_KEYS_PER_GROUP = 8
# Combining splits takes about as long as this many steps, so shorter loops are not split.
_MAX_UNSPLIT_STEPS = 4

# For coopmat.comp. A larger head_dim would not fit in registers, and larger tiles are no faster.
_MAX_COOPMAT_HEAD_DIM = 256
_COOPMAT_SUBGROUPS = 4
_COOPMAT_KEYS = 32
_MAX_TILE_DV = 128

# For simt.comp, best first: (threads per row, rows per thread, chunk size, workgroup threads).
_SIMT_TILES = ((16, 8, 32, 128), (16, 4, 16, 128), (8, 4, 16, 64), (16, 2, 16, 128), (8, 2, 8, 64))
# What simt.comp needs besides its accumulators: operands, prefetched chunks and addresses.
_SIMT_OTHER_REGISTERS = 96


class Sizes(NamedTuple):
    """The problem size of attention."""

    kv_heads: int  # over the whole batch
    rows: int  # the queries of all the heads that share one KV head
    keys: int
    head_dim: int
    value_dim: int


@dataclass(frozen=True)
class Tiling:
    """A workgroup computes `rows` x `tile_dv` results, from `keys_per_step` keys at a time."""

    shader: str
    threads: int
    rows: int
    tile_dv: int  # columns of the values
    keys_per_step: int
    shared_bytes: int
    registers: int  # an estimate, for each thread
    defines: Mapping[str, object]


def choose(plan: Plan, sizes: Sizes, operand_dtypes: Sequence[DType]) -> Tiling:
    """The first tiling that fits the device, given the dtypes of query, key and value."""
    itemsize = dtypes.accumulator(operand_dtypes[0]).itemsize
    tilings: list[Tiling] = []
    # On a software driver, tiles are slower to run and far slower to compile.
    if sizes.rows >= _MIN_TILED_ROWS and sizes.head_dim and not is_software(plan):
        if set(operand_dtypes) == {dtypes.FLOAT16} and sizes.head_dim <= _MAX_COOPMAT_HEAD_DIM:
            tilings += _coopmat_tilings(plan, sizes)
        tilings += _simt_tilings(plan, sizes, itemsize)

    def within_limits(tilings: Iterable[Tiling]) -> list[Tiling]:
        limit = plan.shared_bytes
        return [t for t in tilings if t.shared_bytes <= limit and t.threads <= plan.max_threads]

    # For many rows, even a tile that spills is faster than decode.comp.
    packed = set(operand_dtypes) == {dtypes.FLOAT16}
    tilings = within_limits(tilings) or within_limits(
        _decode_tilings(plan, sizes, itemsize, packed)
    )
    fitting = (t for t in tilings if registers.fit(plan, t.registers))
    return next(fitting, min(tilings, key=lambda t: t.registers))


def count_splits(plan: Plan, sizes: Sizes, tiling: Tiling) -> int:
    """The number of splits of the keys (split-KV), so that a few query rows still fill the GPU."""
    tiles = ceil_div(sizes.rows, tiling.rows) * ceil_div(sizes.value_dim, tiling.tile_dv)
    groups, steps = sizes.kv_heads * tiles, ceil_div(sizes.keys, tiling.keys_per_step)
    if is_software(plan):
        # An estimate of one thread's loop iterations, inner loops included.
        iterations = steps * (2 + tiling.rows + ceil_div(sizes.head_dim, tiling.tile_dv))
        min_splits = (
            ceil_div(iterations, _MAX_LOOP_ITERATIONS) if loops.are_capped(plan.device) else 1
        )
        return max(1, min_splits, min(plan.cores // groups, steps // 8))
    if tiling.rows < _MIN_TILED_ROWS:
        if tiling.rows == 1 and steps <= _MAX_UNSPLIT_STEPS:
            return 1
        # A single row's workgroup fills a core's registers.
        groups_per_core = 1 if tiling.threads == _SINGLE_ROW_THREADS else _GROUPS_PER_CORE
        return max(1, min(groups_per_core * plan.cores // groups, steps))
    # A tile's partial results are as large as several steps of keys, so short splits gain nothing.
    return max(1, min(plan.cores // groups, steps // 4))


def count_bands(sizes: Sizes, dtype: DType) -> int:
    """The number of bands of KV heads. The workgroups of a band's heads are interleaved."""
    head_bytes = max(sizes.keys * (sizes.head_dim + sizes.value_dim) * dtype.itemsize, 1)
    return ceil_div(sizes.kv_heads, max(_BAND_BYTES // head_bytes, 1))


def _halvings(n: int, minimum: int = 1) -> Iterator[int]:
    """n, n // 2, n // 4 and so on, down to `minimum`."""
    while n >= minimum:
        yield n
        n //= 2


def _decode_tilings(plan: Plan, sizes: Sizes, itemsize: int, packed: bool) -> Iterator[Tiling]:
    vectors = ceil_div(max(sizes.head_dim, sizes.value_dim), VECTOR_SIZE)
    threads_per_key = min(ceil_pow2(vectors), plan.subgroup)
    tile_dv = threads_per_key * VECTOR_SIZE
    few_keys = is_software(plan) or itemsize > 4 or registers.are_scarce(plan)
    keys_per_group = 2 if few_keys else _DECODE_KEYS_PER_GROUP
    max_rows, max_threads = min(ceil_pow2(sizes.rows), _DECODE_ROWS), _DECODE_THREADS
    if is_software(plan):
        max_threads = plan.subgroup
    elif sizes.kv_heads * sizes.rows <= plan.cores and sizes.keys <= _MAX_CACHED_KEYS:
        # With spare cores, the total time is that of one workgroup, so give each only one row.
        max_rows, max_threads = 1, _SINGLE_ROW_THREADS
        # Float16 stays packed in registers, so more of it can be in flight.
        if packed and not few_keys:
            keys_per_group = _SINGLE_ROW_KEYS_PER_GROUP
    for rows in _halvings(max_rows):
        # Each row has its query, sums, softmax state and scores, and each key two vectors.
        live = rows * (2 * VECTOR_SIZE + 2 + keys_per_group) + keys_per_group * 2 * VECTOR_SIZE
        for subgroups in _halvings(min(max_threads // plan.subgroup, _MAX_DECODE_SUBGROUPS)):
            threads = subgroups * plan.subgroup
            yield Tiling(
                "attention/decode.comp",
                threads,
                rows,
                tile_dv,
                keys_per_step=threads // threads_per_key * keys_per_group,
                # The subgroups' partial results, and a new token's queries, key and value.
                shared_bytes=(subgroups * rows * (tile_dv + 2) + (rows + 2) * tile_dv) * itemsize,
                registers=live * itemsize // 4 + _DECODE_OTHER_REGISTERS,
                defines={
                    "THREADS_PER_KEY": threads_per_key,
                    "KEYS_PER_GROUP": keys_per_group,
                    "MULTI_PASS": sizes.head_dim > tile_dv,
                },
            )


def _simt_tilings(plan: Plan, sizes: Sizes, itemsize: int) -> Iterator[Tiling]:
    for max_threads_per_row, thread_rows, chunk, threads in _SIMT_TILES:
        threads_per_row = min(max_threads_per_row, plan.subgroup)
        keys, rows = 4 * threads_per_row, threads // threads_per_row * thread_rows
        tile_dv = keys * min(2, ceil_div(sizes.value_dim, keys))
        # The shader's `smem` holds a chunk of the queries and keys, or one of the values.
        smem_vec4s = max((rows + keys) * (chunk // 4 + 1), chunk * tile_dv // 4)
        # Each row has four scores, its softmax state, and this thread's share of the outputs.
        accumulators = thread_rows * (6 + tile_dv // threads_per_row)
        if chunk <= keys and thread_rows * itemsize <= 32 and threads >= plan.subgroup:
            yield Tiling(
                "attention/simt.comp",
                threads,
                rows,
                tile_dv,
                keys_per_step=keys,
                shared_bytes=(smem_vec4s + rows * (threads_per_row + 1)) * 4 * itemsize,
                registers=accumulators * itemsize // 4 + _SIMT_OTHER_REGISTERS,
                defines={
                    "THREADS_PER_ROW": threads_per_row,
                    "THREAD_ROWS": thread_rows,
                    "CHUNK": chunk,
                    "SMEM_SIZE": smem_vec4s,
                },
            )


def _coopmat_tilings(plan: Plan, sizes: Sizes) -> Iterator[Tiling]:
    supported = context(plan.device).pipelines.matrix_shapes(cooperative.KHR)
    for m, n, k, _, has_float16_sums in sorted(supported, reverse=True):
        if (
            n % VECTOR_SIZE
            or k % VECTOR_SIZE
            or 2 * n % k
            or plan.subgroup % m
            or not has_float16_sums
        ):
            continue
        head_dim = ceil_div(sizes.head_dim, k) * k
        tile_dv = min(ceil_div(sizes.value_dim, n) * n, _MAX_TILE_DV)
        for subgroups in _halvings(_COOPMAT_SUBGROUPS, minimum=2):
            for keys in _halvings(_COOPMAT_KEYS, minimum=2 * n):
                # Both are float16. The shader also shares an m x n table of float32 positions.
                staged_elements = keys * (head_dim + tile_dv + 2 * VECTOR_SIZE)
                scratch_elements = subgroups * m * (2 * n + VECTOR_SIZE)
                # A subgroup holds float16 queries, and float32 outputs, scores and softmax state.
                held = m * (head_dim // 2 + tile_dv + keys + 2 * n)
                prefetched = keys * (head_dim + tile_dv) // 2 // subgroups
                yield Tiling(
                    "attention/coopmat.comp",
                    subgroups * plan.subgroup,
                    subgroups * m,
                    tile_dv,
                    keys_per_step=keys,
                    shared_bytes=2 * (staged_elements + scratch_elements) + 4 * m * n,
                    # As much again goes to operands and addresses.
                    registers=2 * (held + prefetched) // plan.subgroup,
                    defines={
                        "MMA_M": m,
                        "MMA_N": n,
                        "MMA_K": k,
                        "HEAD_DIM": head_dim,
                        "TILE_KV": keys,
                    },
                )
