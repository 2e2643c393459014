"""The GLSL keywords and built-ins that users' code may use. All other names are mangled."""

import re
from collections.abc import Container

TYPE = r"void|bool|u?int|float|double|u?int64_t|(?:[biud]|[iu]64)?vec[234]|d?mat[234](?:x[234])?"
KEYWORD = re.compile(
    rf"{TYPE}|break|case|const|continue|default|defined|do|dont_unroll|else|false|for|if|in|inout"
    r"|out|precise|return|struct|switch|true|unroll|while"
)
# These qualifiers are removed, so every type has its full precision.
PRECISIONS = ("highp", "mediump", "lowp")
DIRECTIVES = ("define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "error")

# Built-in functions that drivers implement accurately. mathematics.py replaces the others.
FUNCTION = re.compile(
    r"radians|degrees|fract|modf|mix|step|smoothstep|fma|frexp|ldexp|length|distance|dot|cross"
    r"|normalize|faceforward|reflect|refract|matrixCompMult|outerProduct|transpose|determinant"
    r"|inverse|(?:less|greater)Than(?:Equal)?|equal|notEqual|any|all|not|uaddCarry|usubBorrow"
    r"|[iu]mulExtended|bitfield(?:Extract|Insert|Reverse)|bitCount|find[LM]SB"
    r"|floatBitsTo(?:Int|Uint)|u?intBitsToFloat|doubleBitsTo(?:Int|Uint)64|u?int64BitsToDouble"
    r"|(?:un)?pack(?:(?:[SU]norm|Half)2x16|[SU]norm4x8|(?:Double|Int|Uint)2x32)"
)

# Allowed in a whole shader, but not in an elementwise expression. `gl_WorkGroupID` and related
# variables are left out, since the host may reshape the dispatch grid.
WORKGROUP_NAME = re.compile(r"shared|gl_Subgroup\w+|gl_NumSubgroups|gl_LocalInvocationIndex")
WORKGROUP_FUNCTION = re.compile(
    r"barrier|memoryBarrierShared|atomic(?:Add|Min|Max|And|Or|Xor|Exchange|CompSwap)"
    r"|subgroup(?:Barrier|Elect|All|Any|AllEqual|Broadcast|BroadcastFirst|Ballot\w*|Shuffle\w*"
    r"|(?:Inclusive|Exclusive)?(?:Add|Mul|Min|Max|And|Or|Xor))"
)

# For each optional device feature, the names and literals that need it.
FEATURE_TOKENS = {
    "shaderFloat64": re.compile(
        r"double|dvec[234]|dmat[234x]+|(?:un)?packDouble2x32|doubleBitsTo\w+|u?int64BitsToDouble"
        r"|[\d.][\d.eE+-]*(?:lf|LF)"
    ),
    "shaderInt64": re.compile(
        r"u?int64_t|[iu]64vec[234]|(?:un)?pack(?:Int|Uint)2x32|doubleBitsTo\w+|u?int64BitsToDouble"
        r"|\d\w*[lL]"
    ),
    "subgroup vote": re.compile(r"subgroup(?:All|Any|AllEqual)"),
    "subgroup arithmetic": re.compile(r"subgroup(?:\w\wclusive)?(?:Add|Mul|Min|Max|And|Or|Xor)"),
    "subgroup ballot": re.compile(r"subgroup(?:Broadcast|Ballot)\w*|gl_Subgroup\w\wMask"),
    "subgroup shuffle": re.compile(r"subgroupShuffle(?:Xor)?"),
    "subgroup relative shuffle": re.compile(r"subgroupShuffle(?:Up|Down)"),
}

# The features that are bits of the Vulkan limit `subgroupSupportedOperations`.
SUBGROUP_BITS = {
    "subgroup vote": 2,
    "subgroup arithmetic": 4,
    "subgroup ballot": 8,
    "subgroup shuffle": 16,
    "subgroup relative shuffle": 32,
}

# The names after a dot that are not mangled: vector swizzles, and the push constants `p.step`
# and `p.groups`.
UNMANGLED_MEMBER = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|[stpq]{1,4}|step|groups")

# As in Python: `2.5j`.
IMAGINARY_LITERAL = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[jJ]")

CONSTANTS = {"INFINITY": "uintBitsToFloat(0x7f800000u)", "NAN": "uintBitsToFloat(0x7fc00000u)"}

_IDENTIFIER = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)


def is_reserved(name: str) -> bool:
    return (
        bool(KEYWORD.fullmatch(name))
        or name.startswith(("gl_", "GL_"))
        or name in ("shared", *PRECISIONS)
    )


def check_identifier(op: str, role: str, name: object, taken: Container[str]) -> None:
    """Raise unless `name` is a valid, unused GLSL identifier. `role` says what it names."""
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        raise ValueError(f"{op}: the {role} name {name!r} must be an identifier, in ASCII")
    if is_reserved(name):
        raise ValueError(f"{op}: the {role} name {name!r} is a keyword of GLSL")
    if name in taken or name in CONSTANTS:
        raise ValueError(f"{op}: the {role} name {name!r} already has a meaning; choose another")
