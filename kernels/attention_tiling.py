"""How attention is cut into workgroups, for a device and a shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from vkarray._core import dtypes
from vkarray._core.dtypes import DType
from vkarray._core.shapes import ceil_div, ceil_pow2
from vkarray._dispatch.plan import Plan
from vkarray._kernels.matmul_tiling import cores, is_software

# Elements along the depth that a thread reads at once, as in run.glsl.
RUN = 8
# The most passes through a thread's loop. Lavapipe 22 ends loops after 65535 iterations.
_MOST_SOFTWARE_STEPS = 8192
# For teams.comp: the rows of a workgroup, and the keys that a team has in flight.
_TEAM_ROWS = 4
_TEAM_KEYS = 4
_TEAMS_THREADS = 256
_GROUPS_PER_CORE = 2


class Sizes(NamedTuple):
    """An item is one head of keys, and its rows are the queries of every head that shares it."""

    items: int
    rows: int
    keys: int
    depth: int
    value_depth: int


@dataclass(frozen=True)
class Tiling:
    """A workgroup makes `rows` x `slab` results from one of `parts` of the keys."""

    shader: str
    threads: int
    rows: int
    slab: int
    parts: int
    defines: Mapping[str, object]


def choose(plan: Plan, sizes: Sizes, dtype: DType) -> Tiling:
    return _teams(plan, sizes, dtypes.accumulator(dtype))


def _parts(plan: Plan, sizes: Sizes, rows: int, slab: int, step: int) -> int:
    """Enough parts to fill the device, if there are that many steps of `step` keys."""
    groups = sizes.items * ceil_div(sizes.rows, rows) * ceil_div(sizes.value_depth, slab)
    steps = ceil_div(sizes.keys, step)
    if is_software(plan):
        passes = steps * (1 + ceil_div(sizes.depth, slab))
        return max(
            1, min(cores(plan) // groups, steps // 8), ceil_div(passes, _MOST_SOFTWARE_STEPS)
        )
    return max(1, min(_GROUPS_PER_CORE * cores(plan) // groups, steps))


def _teams(plan: Plan, sizes: Sizes, real: DType) -> Tiling:
    team = min(ceil_pow2(ceil_div(max(sizes.depth, sizes.value_depth), RUN)), plan.subgroup)
    rows, slab = min(ceil_pow2(sizes.rows), _TEAM_ROWS), team * RUN
    keys = 2 if is_software(plan) or real.itemsize > 4 else _TEAM_KEYS
    room = plan.device.limits["maxComputeSharedMemorySize"] // ((slab + 2) * real.itemsize)
    rows = min(rows, _floor_pow2(room))
    wanted = (
        1
        if is_software(plan)
        else min(_TEAMS_THREADS, _floor_pow2(plan.max_threads)) // plan.subgroup
    )
    threads = min(wanted, _floor_pow2(room // rows)) * plan.subgroup
    parts = _parts(plan, sizes, rows, slab, threads // team * keys)
    defines = {"TEAM": team, "KEYS": keys, "DEEP": sizes.depth > slab}
    return Tiling("attention/teams.comp", threads, rows, slab, parts, defines)


def _floor_pow2(n: int) -> int:
    return 1 << n.bit_length() - 1
