"""Joins files of `shaders/` into one source.

`#include "path"` at the start of a line works like an import: the file comes once, before the one
that names it, whatever `#if` stands around the line. `#include "path" TYPE` brings a generic file
once for each type. TYPE is a GLSL type, a macro that stands for one, or, in a generic file, `T` or
`R`. docs/kernels.md lists the macros that a generic file sees.
"""

import functools
import re
from collections.abc import Mapping

_INCLUDE = re.compile(r'^#include "([^"]+)"[ \t]*(\w*).*$', re.MULTILINE)
_SUBGROUP_WORD = re.compile(r"\b(?:gl_Subgroup|subgroup[A-Z])")
_EXCHANGE = re.compile(r"\bsubgroup(?:Shuffle|Add|ExclusiveAdd|Max|Any|All|Ballot)")
_EXCHANGE_FILE = "core/exchange.glsl"
_KINDS = {"b": "IS_BOOL", "i": "IS_SIGNED", "u": "IS_UNSIGNED", "f": "IS_FLOAT", "c": "IS_COMPLEX"}

# A generic type's kind, its real part `R`, the unsigned type `U` of R's width, and that width.
_TRAITS = {
    "bool": ("b", "bool", "uint", 32),
    "int": ("i", "int", "uint", 32),
    "uint": ("u", "uint", "uint", 32),
    "int64_t": ("i", "int64_t", "uint64_t", 64),
    "uint64_t": ("u", "uint64_t", "uint64_t", 64),
    "float": ("f", "float", "uint", 32),
    "double": ("f", "double", "uint64_t", 64),
    "vec2": ("c", "float", "uint", 32),
    "dvec2": ("c", "double", "uint64_t", 64),
}


_registered: dict[str, str] = {}


def register(path: str, text: str) -> None:
    """Let any shader include `text`. Pipelines are cached by `path`, so it must be a digest."""
    _registered[path] = text


@functools.cache
def read(path: str) -> str:
    from importlib import resources

    if path in _registered:
        return _registered[path]
    return resources.files("vkarray._shaders").joinpath(*path.split("/")).read_text("utf-8")


def uses_subgroups(path: str, generated: Mapping[str, str]) -> bool:
    """Whether a file, or one that it includes, names a subgroup's variable or function."""
    text = generated[path] if path in generated else read(path)
    return bool(_SUBGROUP_WORD.search(text)) or any(
        uses_subgroups(needed, generated) for needed, _ in _INCLUDE.findall(text)
    )


class Source:
    def __init__(self, defines: Mapping[str, object], generated: Mapping[str, str]) -> None:
        """`generated` holds files that Python wrote, by the name under which they are included."""
        self._defines = defines
        self._generated = generated
        self._included: set[tuple[str, str]] = set()
        self._parts = [read("core/header.glsl"), *_define(defines)]

    def __str__(self) -> str:
        return "\n".join(self._parts)

    def write(self, text: str) -> None:
        self._parts.append(text)

    def include(self, path: str, generic: str = "") -> None:
        if (path, generic) not in self._included:
            self._included.add((path, generic))
            self.expand(path, _type_macros(generic) if generic else {})

    def expand(self, path: str, macros: Mapping[str, object]) -> None:
        """Add a file under `macros`, however often it was added before."""
        text = self._generated[path] if path in self._generated else read(path)
        # A user's shader is left alone, since it may exchange values among some lanes only.
        built_in = path not in self._generated and path not in _registered
        if self._defines.get("BASIC_SUBGROUPS") and built_in and _EXCHANGE.search(text):
            self.include(_EXCHANGE_FILE)
        for needed, generic in _INCLUDE.findall(text):
            self.include(needed, str({**self._defines, **macros}.get(generic, generic)))
        self._parts += [*_define(macros), f'#line 1 "{path}"', _INCLUDE.sub("", text)]
        self._parts += [f"#undef {name}" for name in macros]


def _type_macros(generic: str) -> dict[str, object]:
    kind, real, unsigned, bits = _TRAITS[generic]
    kinds = {macro: letter == kind for letter, macro in _KINDS.items()}
    return {"T": generic, "R": real, "U": unsigned, "BITS": bits, **kinds}


def _define(macros: Mapping[str, object]) -> list[str]:
    return [f"#define {k} {int(v) if isinstance(v, bool) else v}" for k, v in macros.items()]
