"""The engine under every elementwise kernel: expressions, their traversal and their shader."""

from vkarray._dispatch.expression import Apply, Expression, Literal, Position, cast
from vkarray._kernels.elementwise.functions import FUNCTIONS, apply, define_function
from vkarray._kernels.elementwise.lowering import assign

__all__ = [
    "FUNCTIONS",
    "Apply",
    "Expression",
    "Literal",
    "Position",
    "apply",
    "assign",
    "cast",
    "define_function",
]
