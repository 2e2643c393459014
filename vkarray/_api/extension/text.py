"""A user's GLSL source, with its origin for error messages."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Self, TypeAlias

from vkarray._core.concurrency import cached_property
from vkarray._core.errors import CompileError
from vkarray._dispatch.operator import caller_location

# A string is always GLSL, and never the name of a file.
TextOrPath: TypeAlias = str | os.PathLike[str] | Traversable

# An unterminated comment is matched too. Otherwise each `/*` inside it would scan the rest of the
# text again, which takes quadratic time.
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|(?P<unterminated>/\*.*)", re.DOTALL)


@dataclass(frozen=True)
class Text:
    content: str
    origin: str  # a file's path, or a description of where the Python string was given

    @classmethod
    def of(cls, op: str, role: str, source: TextOrPath) -> Self:
        """Read `source`. `role` says what it is in messages, such as "helpers" or "shader"."""
        if isinstance(source, str):
            content, origin = source, f"the {role} defined at {caller_location()}"
        elif isinstance(source, os.PathLike | Traversable):
            file = Path(source).absolute() if isinstance(source, os.PathLike) else source
            try:
                content, origin = file.read_text(encoding="utf-8"), str(file)
            except UnicodeDecodeError as error:
                raise ValueError(f"{op}: {file} is not UTF-8 text: {error}") from None
        else:
            raise TypeError(
                f"{op}: the {role} must be GLSL in a str, or a Path, not {type(source).__name__}"
            )
        return cls(re.sub(r"\r\n?", "\n", content.removeprefix("\ufeff")), origin)

    @cached_property
    def code(self) -> str:
        """The source without comments. Line numbers are preserved."""
        return _COMMENT.sub(
            lambda match: match["unterminated"] or " " + "\n" * match[0].count("\n"), self.content
        )

    @cached_property
    def has_loop(self) -> bool:
        return bool(re.search(r"\b(?:for|while)\b", self.code))

    @property
    def last_line(self) -> int:
        return self.code.rstrip().count("\n") + 1

    def line(self, line_number: int) -> str:
        return self.content.split("\n")[line_number - 1].strip()

    def error(self, heading: str, line_number: int, *messages: str) -> CompileError:
        lines = [
            heading,
            f"{self.origin}, line {line_number}:",
            f"    {self.line(line_number)}",
            *messages,
        ]
        return CompileError("\n".join(lines))
