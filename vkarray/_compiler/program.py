"""Code generation: renders expressions as GLSL, and collects their operands and constants.

A cursor is the coordinates of the four elements that a thread works on; see
shaders/elementwise/cursor.glsl. Sizes may be symbolic: comparing them records a guard, a check that
later calls must pass to reuse the result (see symbolic.py).
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from vkarray._compiler import glsl
from vkarray._compiler.constants import Value
from vkarray._compiler.expression import (
    CONVERT,
    Apply,
    Expression,
    Literal,
    Load,
    Position,
    Variable,
    nodes,
)
from vkarray._compiler.kernels import NARROW_INDICES
from vkarray._compiler.operands import Divisor, Operand, Scalar
from vkarray._compiler.plan import Plan
from vkarray._compiler.steps import Launch, Store
from vkarray._compiler.symbolic import speculate_equal, statically_equals, structural_key
from vkarray._compiler.traversal import Indexed, Mode, Traversal, flat
from vkarray._core import dtypes
from vkarray._core.shapes import Shape
from vkarray._runtime.device import context
from vkarray._runtime.device_errors import DeviceError

_BASIC_OPERATIONS = ("op_add", "op_subtract", "op_multiply", "op_divide")


def indexed_leaves(stores: Sequence[Store], values: Sequence[Expression] = ()) -> list[Indexed]:
    """The outputs, followed by the other leaves that are indexed by an element's coordinates."""
    graph = nodes(*(store.value for store in stores), *values)
    leaves = [x for x in graph if isinstance(x, Operand | Position)]
    return [*dict.fromkeys([*(store.out for store in stores), *leaves])]


class Program:
    """Renders one kernel's expressions, and collects the includes, operands and constants they use.

    Operands are bound as raw bits. A value that is only copied or selected therefore keeps every
    bit, and all dtypes of the same size share such a shader.
    """

    def __init__(self, plan: Plan) -> None:
        self.reads: dict[str, Operand] = {}
        self.writes: dict[str, Operand] = {}
        self.values: dict[str, Value] = {}
        self.has_arithmetic = False  # whether it does more than move bits
        self._plan = plan
        self._includes = dict.fromkeys(
            ['"access/codec.glsl"', '"elementwise/element_is_valid.glsl"']
        )
        self._per_operand: dict[str, Mapping[str, object]] = {}
        self._operands: dict[tuple[object, bool], str] = {}
        self._constants: dict[object, str] = {}
        self._strides: dict[int, list[tuple[int, str]]] = {}  # by slot
        self._device_error: DeviceError | None = None
        self._max_index = 0

    def include(self, path: str, generic: str = "") -> None:
        self._includes[f'"{path}" {generic}'.strip()] = None

    def text(self, lines: Sequence[str]) -> str:
        return "\n".join([*(f"#include {each}" for each in self._includes), *lines])

    def complete(self, launch: Launch) -> Launch:
        """Add the program's operands and constants to a launch."""
        launch.reads = {**launch.reads, **self.reads}
        launch.writes = {**launch.writes, **self.writes}
        launch.values = {**self.values, **launch.values}
        launch.per_operand = {**launch.per_operand, **self._per_operand}
        launch.device_error = launch.device_error or self._device_error
        launch.strict |= self.has_arithmetic
        launch.max_index = self._max_index or launch.max_index
        return launch

    def at_flat_index(self, shape: Shape, stores: Sequence[Store]) -> list[str]:
        """Statements that do the stores for the element at the row-major index `flat_index`."""
        traversal = flat(shape, indexed_leaves(stores), padded=not self._plan.specialize_strides)
        lines = [f"index_t coords[{len(traversal.shape)}];"] if traversal.shape else []
        for axis in range(len(traversal.shape) - 1, 0, -1):
            size = self._constant(Divisor(traversal.shape[axis]), None)
            lines.append(f"flat_index = divmod(flat_index, {size}, coords[{axis}]);")
        lines += ["coords[0] = flat_index;"] * bool(traversal.shape)
        return lines + self.one_element(traversal, "coords", stores)

    def one_element(
        self,
        traversal: Traversal,
        coords: str,
        stores: Sequence[Store],
        results: Mapping[str, Expression] = {},
    ) -> list[str]:
        """Statements that perform the stores for the element at the GLSL array `coords`.

        `results` maps GLSL variables to further expressions, which are assigned to them.
        """

        def leaf(x: Indexed) -> str:
            offset = self._offset(x, traversal, coords)
            return offset if isinstance(x, Position) else f"load_{self._operand(x)}({offset})"

        hoisted, lines, bits = self._statements(stores, results, leaf)
        for store, value in zip(stores, bits, strict=True):
            name = self._operand(store.out, written=True)
            offset = self._offset(store.out, traversal, coords)
            lines.append(f"store_{name}({offset}, {value});")
        return hoisted + lines

    def vector_functions(
        self,
        traversal: Traversal,
        suffix: str,
        stores: Sequence[Store],
        results: Mapping[str, Expression] = {},
        parameters: str = "",
    ) -> list[str]:
        """The GLSL functions `fetch(c)` and `evaluate(c, fetched)`, for a cursor's four elements.

        The loads are in a separate function, so that a thread can issue several before it waits.
        """
        fetches: list[tuple[str, str]] = []

        def leaf(x: Indexed) -> str:
            if isinstance(x, Position):
                stride = self._stride(x, traversal.strides[x][traversal.vector_axis])
                offset = self._offset(x, traversal, "c.coords")
                return f"{offset} + component_offset(c, component) * {stride}"
            field = f"x{len(fetches)}"
            fetches.append(
                (f"{glsl.type_of(x.bits.dtype)} {field}[4];", self._access(x, traversal))
            )
            return f"fetched.{field}[component]"

        splats = {x for x, mode in traversal.modes.items() if mode is Mode.SPLAT}
        hoisted, lines, bits = self._statements(stores, results, leaf, splats)
        fields, calls = zip(*fetches or [("int none;", "0")], strict=True)
        return [
            f"struct Fetched{suffix} {{ {' '.join(fields)} }};",
            f"Fetched{suffix} fetch{suffix}(Cursor c) {{",
            f"return Fetched{suffix}({', '.join(calls)}); }}",
            f"void evaluate(Cursor c, Fetched{suffix} fetched{parameters}) {{",
            *(f"{glsl.type_of(x.out.bits.dtype)} stored{n}[4];" for n, x in enumerate(stores)),
            "const int component = 0;",
            *hoisted,
            "[[unroll]] for (int component = 0; component < 4; ++component) {",
            "element_is_valid = component < c.count;",
            *lines,
            *(f"stored{n}[component] = {value};" for n, value in enumerate(bits)),
            "}",
            "element_is_valid = true;",
            *(f"{self._access(x.out, traversal, f'stored{n}')};" for n, x in enumerate(stores)),
            "}",
        ]

    def _access(self, x: Operand, traversal: Traversal, stored: str | None = None) -> str:
        """The call that loads a cursor's four elements of `x`, or that stores them."""
        name, mode = self._operand(x, written=bool(stored)), traversal.modes[x]
        self._per_operand[name] = {"ACCESS": "elementwise/cursor_access.glsl"}
        if mode is Mode.TEXEL:
            texel = f"texel_{name}(c)"
            return (
                f"store_texel_{name}({texel}, {stored})"
                if stored
                else f"load_texel_{name}({texel})"
            )
        offset = self._offset(x, traversal, "c.coords")
        if mode is Mode.VECTOR:
            return (
                f"store4_vector_{name}(c, {offset}, {stored})"
                if stored
                else f"load4_{name}({offset})"
            )
        if mode is Mode.SPLAT and not stored:
            return f"load4_splat_{name}({offset})"
        arguments = f"c, {offset}, {self._stride(x, traversal.strides[x][traversal.vector_axis])}"
        return (
            f"store4_strided_{name}({arguments}, {stored})"
            if stored
            else f"load4_strided_{name}({arguments})"
        )

    def _statements(
        self,
        stores: Sequence[Store],
        results: Mapping[str, Expression],
        leaf: Callable[[Indexed], str],
        splats: Collection[Indexed] = (),
    ) -> tuple[list[str], list[str], list[str]]:
        """Two lists of statements for one element, and the GLSL for the raw bits of each store.

        The first list depends only on numbers and on `splats`, so a vector's components share it.
        A driver would not find that out for functions with branches, such as a division.
        """
        graph = nodes(*(store.value for store in stores), *results.values())
        # Find which nodes are needed as raw bits (named bN), and which as decoded values (named
        # vN).
        needed_as_bits, needed_as_value = {store.value for store in stores}, set(results.values())
        for node in reversed(graph):
            if isinstance(node, Apply | Load):
                passthrough = _passthrough_arguments(node) if node in needed_as_bits else ()
                needed_as_bits.update(passthrough)
                needed_as_value.update(
                    x for x in node.args if node in needed_as_value or x not in passthrough
                )
                # Two passthrough arguments mean a `where`, whose condition is needed as a value.
                needed_as_value.update(node.args[:1] if len(passthrough) == 2 else ())

        invariant = _invariant_nodes(graph, splats)
        hoisted: list[str] = []
        body: list[str] = []
        value_names: dict[Expression, str] = {}
        bits: dict[Expression, str] = {}
        for number, node in enumerate(graph):
            if node not in needed_as_bits and node not in needed_as_value:
                continue
            lines = hoisted if node in invariant else body
            glsl_type, dtype_name = glsl.type_of(node.dtype), glsl.name_of(node.dtype)
            bits_code, passthrough = (
                "",
                _passthrough_arguments(node) if node in needed_as_bits else (),
            )
            if isinstance(node, Operand | Load):
                bits_code = (
                    leaf(node) if isinstance(node, Operand) else self._load(node, value_names)
                )
            elif len(passthrough) == 2:
                bits_code = (
                    f"{value_names[node.args[0]]} ? {bits[passthrough[0]]} : {bits[passthrough[1]]}"  # type: ignore[union-attr]
                )
            elif passthrough:
                bits_code = bits[passthrough[0]]
            elif node in needed_as_bits and _is_float32_to_float16(node):  # the encoding rounds
                bits_code = f"encode_float16({value_names[node.args[0]]})"  # type: ignore[union-attr]
            if bits_code:
                lines.append(f"{glsl.type_of(dtypes.raw(node.dtype))} b{number} = {bits_code};")
                bits[node] = f"b{number}"
            if bits_code and node not in needed_as_value:
                continue
            self.has_arithmetic |= not isinstance(node, Scalar | Literal)
            if isinstance(node, Operand | Load):
                code = f"decode_{dtype_name}(b{number})"
            else:
                code = self._value_code(node, value_names, leaf, lines)
            lines.append(f"{glsl_type} v{number} = {code};")
            bits.setdefault(node, f"encode_{dtype_name}(v{number})")
            value_names[node] = f"v{number}"
            if node in needed_as_value and _computes_wider(node):
                self.include(CONVERT, glsl_type)
                lines.append(f"{glsl_type} n{number} = to_{dtype_name}(v{number});")
                value_names[node] = f"n{number}"
        body += [f"{target} = {value_names[node]};" for target, node in results.items()]
        return hoisted, body, [bits[store.value] for store in stores]

    def _value_code(
        self,
        node: Expression,
        value_names: Mapping[Expression, str],
        leaf: Callable[[Indexed], str],
        lines: list[str],
    ) -> str:
        glsl_type = glsl.type_of(node.dtype)
        if isinstance(node, Variable):
            return node.code
        if isinstance(node, Position):
            # An int64 position needs a shader with 64-bit indices.
            self._max_index |= 2 * NARROW_INDICES * (node.dtype == dtypes.INT64)
            return f"{glsl_type}({leaf(node)})"
        if isinstance(node, Scalar | Literal):
            return f"{glsl_type}({self._constant(node, node)})"
        assert isinstance(node, Apply)
        self.include(node.source, glsl.type_of(node.args[node.generic].dtype))
        if node.device_error:
            self._device_error = self._device_error or node.device_error
            code = context(self._plan.device).device_errors.code(node.device_error)
            lines.append(f"error_code = uint({self._constant(code, node.device_error)});")
        args = node.args
        # The drivers that are known to round `/` correctly also never fold a basic operation
        # into its neighbours. A barrier there would only double the instructions.
        if context(self._plan.device).pipelines.divides_exactly:
            args = tuple(_without_barrier(arg, node) for arg in args)
        return f"{node.function}({', '.join(value_names[arg] for arg in args)})"

    def _load(self, node: Load, value_names: Mapping[Expression, str]) -> str:
        axes = zip(node.args, node.x.strides, strict=True)
        terms = [
            (f"index_t({value_names[index]})", self._stride(node.x, stride))
            for index, stride in axes
        ]
        return f"load_{self._operand(node.x)}({self._offset_code(node.x, terms)})"

    def _offset(self, x: Indexed, traversal: Traversal, coords: str) -> str:
        axes = enumerate(traversal.strides[x])
        return self._offset_code(
            x, [(f"{coords}[{axis}]", self._stride(x, stride)) for axis, stride in axes]
        )

    def _offset_code(self, x: Indexed, terms: Sequence[tuple[str, str]]) -> str:
        """The GLSL for an element's offset: the sum of index * stride over `terms`.

        A texture or `Position` adds its start. A Buffer's address includes it already.
        """
        parts = [
            index if stride == "1" else f"{index} * {stride}"
            for index, stride in terms
            if stride != "0"
        ]
        if isinstance(x, Position) or x.is_texture:
            start = x.start if isinstance(x, Position) else x.offset // x.dtype.itemsize
            if not statically_equals(start, 0):
                parts.append(self._constant(start, (x, "start")))
        return " + ".join(parts) or "0"

    def _stride(self, x: Indexed, stride: int) -> str:
        """The GLSL for a stride.

        A fused kernel needs fewer constants if it inlines 0 and 1 and shares equal strides. Other
        kernels give each stride its own constant, so that one shader serves all strides.
        """
        if isinstance(x, Position) or self._plan.specialize_strides:
            for literal in (0, 1):
                if speculate_equal(stride, literal):
                    return str(literal)
        if not self._plan.specialize_strides:
            return self._constant(stride, None)
        earlier = self._strides.setdefault(getattr(x, "slot", -1), [])
        name = next((name for each, name in earlier if speculate_equal(each, stride)), None)
        if name is None:
            earlier.append((stride, name := self._constant(stride, structural_key(stride))))
        return name

    def _constant(self, value: Any, key: object) -> str:
        """A push constant, which is shared by the uses that have the same `key`, if any."""
        name = self._constants.get(key)
        if name is None:
            member = f"k{len(self.values)}"
            self.values[member], name = value, f"p.{member}"
            if key is not None:
                self._constants[key] = name
        return name

    def _operand(self, x: Operand, *, written: bool = False) -> str:
        """An operand's name in the shader. A texture is bound once for all its views."""
        key = x.slot if x.is_texture else x, written
        if key not in self._operands:
            bound = self.writes if written else self.reads
            self._operands[key] = name = f"{'out' if written else 'in'}{len(bound)}"
            bound[name] = (Operand.of(x.slot, x.layout) if x.is_texture else x).bits
        return self._operands[key]


def _invariant_nodes(graph: Sequence[Expression], splats: Collection[Indexed]) -> set[Expression]:
    """The nodes that depend only on numbers and on the operands in `splats`, and report nothing."""
    invariant: set[Expression] = set()
    for node in graph:
        if isinstance(node, Apply):
            is_invariant = invariant.issuperset(node.args) and not node.device_error
        else:
            is_invariant = node in splats or isinstance(node, Scalar | Literal)
        if is_invariant:
            invariant.add(node)
    return invariant


def _without_barrier(argument: Expression, user: Apply) -> Expression:
    """`argument` without its `opaque`, if that only separates a basic operation from arithmetic.

    Barriers at casts, at users' functions and between two math functions stay.
    """
    if not isinstance(argument, Apply) or argument.function != "opaque":
        return argument
    producer = argument.args[0]
    if not (isinstance(producer, Apply) and _is_arithmetic(producer) and _is_arithmetic(user)):
        return argument
    has_basic = producer.function in _BASIC_OPERATIONS or user.function in _BASIC_OPERATIONS
    return producer if has_basic else argument


def _is_arithmetic(node: Apply) -> bool:
    """Whether it is a basic operation, `abs` or a math function, in float32 or float64."""
    is_known = node.function in (*_BASIC_OPERATIONS, "op_abs") or node.source.startswith("math/")
    return is_known and node.dtype in (dtypes.FLOAT32, dtypes.FLOAT64)


def _passthrough_arguments(node: Expression) -> tuple[Expression, ...]:
    """The arguments of a function that returns one of them unchanged, such as `where`."""
    if not isinstance(node, Apply):
        return ()
    return {"op_where": node.args[1:], "opaque": node.args[:1]}.get(node.function, ())


def _is_float32_to_float16(node: Expression) -> bool:
    is_cast = isinstance(node, Apply) and node.source == CONVERT
    return is_cast and (node.args[0].dtype, node.dtype) == (dtypes.FLOAT32, dtypes.FLOAT16)  # type: ignore[union-attr]


def _computes_wider(node: Expression) -> bool:
    """Whether a result must be rounded or wrapped, since narrow dtypes compute in 32 bits."""
    computed = isinstance(node, Variable) or (isinstance(node, Apply) and node.source != CONVERT)
    return computed and node.dtype.itemsize < 4 and node.dtype.kind != "b"
