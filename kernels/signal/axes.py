"""Views an operand as a batch of signals."""

import math

from vkarray._compiler.operands import Operand
from vkarray._compiler.plan import Plan
from vkarray._core import shapes


def as_signals(plan: Plan, x: Operand, axis: int) -> Operand:
    """`x` with the shape (outer, size of `axis`, inner). It is copied only if no view has that."""
    shape = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    is_viewable = shapes.reshaped_strides(x.shape, x.strides, shape) is not None
    return (x if is_viewable else plan.contiguous(x)).reshape(*shape)
