"""The cost model: the cost to run and to compile an expression, and the limits on a fused kernel.

Costs are counted in instructions. The run cost counts those that one element executes. The code
size counts all that the driver compiles, including branches that are not taken.
"""

from collections.abc import Iterable

from vkarray._compiler.expression import Apply, Expression, Literal, Load, Position, operands_read
from vkarray._compiler.operands import Operand, Scalar

# A large GPU runs about this many instructions in the time that it takes to move one byte.
BYTE_COST = 11
# A large GPU runs about this many instructions while Python records one dispatch.
DISPATCH_COST = 200_000_000

# The maximum code size for one element. A driver's compile time grows faster than the code.
MAX_CODE = 2400
# The maximum total code size of a kernel that contains several copies of an element's code.
MAX_UNROLLED_CODE = 4000
# The maximum code size that may be duplicated to avoid storing a value.
MAX_REPEATED_CODE = 256
# The maximum number of operands of a kernel. Each needs an address and strides.
MAX_OPERANDS = 64
MAX_OUTPUTS = 8

# Run costs that differ much from the defaults: 35 for functions of shaders/math/, and 1 for others.
_RUN_COSTS = {
    "op_pow": 300,
    "op_logaddexp": 150,
    **dict.fromkeys(("op_gammainc", "op_gammaincc", "op_betainc"), 1200),
    **dict.fromkeys(("op_beta", "op_betaln"), 600),
    "op_gamma": 150,
    **dict.fromkeys(("op_j0", "op_j1", "op_y0", "op_y1", "op_log_ndtr"), 120),
    "op_sqrt": 20,
    "op_divide": 10,
    "op_reciprocal": 10,
    "index_remainder": 20,
    "index_quotient": 20,
    "gathered_index": 6,
    "gathered_position": 6,
}

# Code sizes, counted in SPIR-V with calls inlined. The default for shaders/math/ is 110.
_CODE_SIZES = {
    "logaddexp": 950,
    "gammaln": 830,
    **dict.fromkeys(("beta", "betaln", "betainc"), 2150),
    **dict.fromkeys(("gammainc", "gammaincc"), 1500),
    "gamma": 600,
    "digamma": 500,
    **dict.fromkeys(("j0", "j1", "y0", "y1", "log_ndtr"), 400),
    **dict.fromkeys(("i0", "i1", "erfcx", "erfinv", "erfcinv", "ndtri"), 190),
    "pow": 450,
    "tan": 290,
    "nextafter": 70,
    **dict.fromkeys(("sin", "cos", "floor_divide", "remainder", "gelu", "ndtr"), 190),
    **dict.fromkeys(("exp", "exp2", "expit", "silu", "ceil", "floor", "trunc"), 55),
}
# The same for complex arguments. The default for shaders/math/ is 1000.
_COMPLEX_CODE_SIZES = {
    "pow": 2650,
    "gamma": 2650,
    "log_ndtr": 2650,
    "sign": 250,
    "clip": 110,
    "maximum": 50,
    "minimum": 50,
    **dict.fromkeys(("multiply", "square", "divide", "reciprocal", "abs"), 130),
    **dict.fromkeys(("sqrt", "exp", "log", "sin", "cos"), 650),
}


def function_run_cost(function: str, source: str) -> int:
    """The run cost of one call of a GLSL function, which is defined in the file `source`."""
    return _RUN_COSTS.get(function, 35 if source.startswith("math/") else 1)


def _node_run_cost(node: Expression) -> int:
    if isinstance(node, Apply):
        instructions = node.run_cost or function_run_cost(node.function, node.source)
        return instructions * max(node.dtype.itemsize // 4, 1)
    if isinstance(node, Load):
        # A texture load has to unravel its index. A Buffer load costs 3, plus 1 for each index.
        return 25 if node.x.is_texture else 3 + len(node.args)
    return 3 * isinstance(node, Operand) + isinstance(node, Position)


def run_cost(graph: Iterable[Expression]) -> int:
    """Roughly the instructions that these nodes execute for one element."""
    return sum(map(_node_run_cost, graph))


def function_code_size(function: str, source: str, *, is_complex: bool = False) -> int:
    """The code size of one call of a GLSL function, which is defined in the file `source`."""
    name = function.removeprefix("op_")
    if is_complex:
        return _COMPLEX_CODE_SIZES.get(name, 1000 if source.startswith("math/") else 4)
    return _CODE_SIZES.get(
        name, 110 if source.startswith("math/") else function_run_cost(function, source)
    )


def _node_code_size(node: Expression) -> int:
    if not isinstance(node, Apply):
        return _node_run_cost(node)
    is_complex = node.function.startswith("op_") and node.args[node.generic].dtype.kind == "c"
    return node.code_size or function_code_size(node.function, node.source, is_complex=is_complex)


def code_size(graph: Iterable[Expression]) -> int:
    """Roughly the instructions that the driver compiles for these nodes."""
    return sum(map(_node_code_size, graph))


def min_code_copies(*, by_texels: bool, reduces: bool) -> int:
    """How many copies of an element's code a kernel contains at least, because of unrolling.

    `by_texels` means that it writes a texture, and so computes four elements at once.
    """
    return 8 if reduces else 4 if by_texels else 1


def max_code(copies: int) -> int:
    """The maximum code size for one element, in a kernel that contains `copies` of it."""
    return min(MAX_CODE, MAX_UNROLLED_CODE // copies)


def element_cost(graph: Iterable[Expression], outs: Iterable[Operand]) -> int:
    """The cost of one element in bytes moved, or its arithmetic in equivalent bytes if larger."""
    graph = list(graph)
    bytes_moved = sum(x.dtype.itemsize for x in (*operands_read(graph), *outs))
    return max(bytes_moved, run_cost(graph) // BYTE_COST, 1)


def image_bindings(operands: Iterable[Operand]) -> int:
    """The number of image bindings that these operands need. All are read, or all written."""
    return len({x.slot for x in operands if x.is_texture})


def constant_bytes(graph: Iterable[Expression], outs: Iterable[Operand]) -> int:
    """Roughly the bytes of push constants that these nodes and outputs need."""
    graph = list(graph)
    scalar_bytes = sum(max(x.dtype.itemsize, 4) for x in graph if isinstance(x, Scalar | Literal))
    operands = [*operands_read(graph), *outs]
    # Each operand has an address, and views of the same memory usually share their strides.
    return scalar_bytes + 8 * len(operands) + 4 * sum({x.slot: x.ndim for x in operands}.values())
