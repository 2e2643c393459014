"""Hints for the GLSL compile errors that Python and C habits commonly cause."""

import re
from collections.abc import Iterator

# Each pattern is matched against the compiler's message, a newline, and the user's source line.
_HINTS = {
    r"unexpected STAR.*\n.*\*\*": "A power is pow(x, y).",
    r"'\^' : wrong operand.*(float|double)": "A power is pow(x, y).",
    r"'%' : wrong operand.*(float|double)": "For floats, write remainder(x, y) or fmod(x, y).",
    r"unexpected IF.*\n.*\w\s+if\s+\w.*\belse\b": "A choice is `condition ? a : b`.",
    r"explicit typecast": "A conversion is written as a call, such as float(x).",
    r"wrong operand.* bool'": "A bool is no number until it is converted, as by float(x > 0).",
    r"initializers must be constant": "In a global const, use native_sqrt and the like.",
    r"'(?:real|imag|conj|complex)' : no matching.*\n|syntax error.*\n.*\b[\d.]+j\b": (
        "Complex numbers need a c in `kinds` or a complex `result`, and are no vectors."
    ),
    r"'to_complex' : no matching": "Only a scalar converts to complex. Write complex(v.x, v.y).",
    r"'atomic_(add|min|max|compare_swap)_\w+' : no matching": (
        "Atomics are for an array in `writes` of int32 or uint32, and a value of its type."
    ),
    r"'store_\w+' : no matching": (
        "store_x(i, v) is for an array in `writes`, an integer index and a value of type x_t."
    ),
}


def for_error(message: str, line: str) -> Iterator[str]:
    return (hint for pattern, hint in _HINTS.items() if re.search(pattern, f"{message}\n{line}"))
