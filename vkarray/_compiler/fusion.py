"""The scheduler's second pass: greedily fuse steps into groups, and lower those to launches."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from vkarray._compiler import cost, pointwise, tile_sums
from vkarray._compiler.expression import nodes
from vkarray._compiler.fusion_groups import (
    FusionContext,
    FusionGroup,
    LaunchGroup,
    ReductionGroup,
    StoreGroup,
)
from vkarray._compiler.inlining import inline
from vkarray._compiler.plan import Plan
from vkarray._compiler.steps import Launch, Reduce, Step, inputs_of

# A step tries to fuse with at most this many of the most recent groups.
_MAX_LOOK_BACK = 12
# The maximum number of small kernels that run as the stages of one dispatch.
_MAX_STAGES = 16


def schedule(plan: Plan, live: Collection[int]) -> list[Launch]:
    """Compile a graph's plan.

    Slots number the tensors' memories. Of those that the plan allocates, only the ones in `live`
    are read later.
    """
    steps = inline(plan, live)
    last_reads = {x.slot: index for index, step in enumerate(steps) for x in inputs_of(step)}
    context = FusionContext(plan, set(live), last_reads)
    groups: list[FusionGroup] = []
    for context.step, step in enumerate(steps):
        _assign_to_group(context, groups, step)
    for group in groups:
        group.drop_dead_stores()
    return [*_lower_groups(plan, groups)]


def lower(plan: Plan, step: Step) -> list[Launch]:
    """The launches of a single step, without fusion."""
    return _new_group(FusionContext(plan, set(), {}), step).lower()


def _new_group(context: FusionContext, step: Step) -> FusionGroup:
    if isinstance(step, Launch):
        return LaunchGroup(context, step)
    if isinstance(step, tile_sums.TileSums):
        return tile_sums.TileSumsGroup(context, step)
    return ReductionGroup(context, step) if isinstance(step, Reduce) else StoreGroup(context, step)


def _assign_to_group(context: FusionContext, groups: list[FusionGroup], step: Step) -> None:
    """Fuse a step into a group, or start a new one.

    It first tries the latest group that it depends on (vertical fusion), and then the independent
    groups after that one (horizontal fusion).
    """
    if isinstance(step, tile_sums.TileSums):
        tile_sums.assign_to_group(context, groups, step)
        return
    independent: list[FusionGroup] = []
    for at in reversed(range(len(groups))[-_MAX_LOOK_BACK:]):
        group = groups[at]
        if not group.has_dependency(step):
            independent.append(group)
            continue
        if group.try_fuse(step):
            return
        if isinstance(step, Reduce) and (
            fused := ReductionGroup.fuse_producers(context, group, step)
        ):
            groups[at] = fused
            return
        break
    if not any(group.try_fuse(step, is_independent=True) for group in reversed(independent)):
        groups.append(_new_group(context, step))
        context.in_memory.update(x.slot for x in inputs_of(step))


def _lower_groups(plan: Plan, groups: Sequence[FusionGroup]) -> Iterator[Launch]:
    """Lower each group. Consecutive small groups become the stages of a single dispatch.

    That has one workgroup, which runs the stages in order with barriers between them.
    Stages are added while their constants fit in the push constants and their code is not too
    large.
    """
    stages: list[StoreGroup] = []
    push_bytes_left = 0
    # The final `None` flushes the last stages.
    for group in (*groups, None):
        if isinstance(group, StoreGroup) and not group.stores:
            continue
        stage_bytes = (
            _stage_bytes(group) if isinstance(group, StoreGroup) and len(groups) > 1 else None
        )
        code_size = sum(each.code_size for each in stages) + (group.code_size if group else 0)
        if stages and (
            stage_bytes is None
            or stage_bytes > push_bytes_left
            or code_size > cost.MAX_CODE
            or len(stages) == _MAX_STAGES
        ):
            yield from _lower_stages(plan, stages)
            stages = []
        if stage_bytes is None:
            yield from group.lower() if group else ()
        else:
            assert isinstance(group, StoreGroup)
            # 32 bytes are reserved for the constants that are common to all stages.
            push_bytes_left = (push_bytes_left if stages else plan.push_bytes - 32) - stage_bytes
            stages.append(group)


def _stage_bytes(group: StoreGroup) -> int | None:
    """The bytes of push constants that a group needs as a stage, or `None` if it cannot be one."""
    outs, graph = [x.out for x in group.stores], nodes(*(x.value for x in group.stores))
    if (
        cost.image_bindings([*outs, *group.operands])
        or math.prod(group.shape) > pointwise.MAX_STAGE_SIZE
    ):
        return None
    # A stage also has a `Divisor` of 8 bytes for each axis.
    return cost.constant_bytes(graph, outs) + 8 * len(group.shape)


def _lower_stages(plan: Plan, stages: Sequence[StoreGroup]) -> list[Launch]:
    if len(stages) == 1:
        return stages[0].lower()
    launch = pointwise.lower_stages(plan, [(each.shape, each.stores) for each in stages])
    return [replace(launch, origins=frozenset().union(*(each.origins for each in stages)))]
