"""The public names and signatures. `python -m tools.public_names` adds new ones to the snapshot.

It refuses while one is lost or changed, so the snapshot only ever grows.
"""

import ast
import enum
import importlib
import inspect
import pkgutil
import re
import sys
import tomllib
from pathlib import Path

import numpy as np

import vkarray as vk

SNAPSHOT = Path(__file__).parent.parent / "tests" / "data" / "public_names.txt"
PACKAGE = Path(vk.__file__).parent
# Python and dataclasses make these, and not alike in every version.
_IMPLIED = {"__annotate__", "__annotate_func__", "__replace__", "__getnewargs__", "__new__"}


class _Shown(str):
    __repr__ = str.__str__


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("vkarray")


def _default(value):
    if value is inspect.Parameter.empty:
        return value
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, type | np.dtype):
        return _Shown(getattr(value, "__name__", None) or value.name)
    is_plain = value is None or type(value) in (bool, int, float, str, tuple, dict)
    return _Shown(repr(value) if is_plain else "...")


def signature(value):
    """Without annotations. Nothing for what another package defines, or what is not called."""
    if not (callable(value) and is_ours(value)):
        return ""
    if isinstance(value, type) and not is_ours(value.__init__):
        return f"({', '.join(value._fields)})" if hasattr(value, "_fields") else ""
    parameters = [
        each.replace(annotation=each.empty, default=_default(each.default))
        for each in inspect.signature(value).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def members(cls):
    for owner in filter(is_ours, reversed(cls.__mro__)):
        for name, member in vars(owner).items():
            member = getattr(member, "__func__", member)
            is_special = name.endswith("__") and inspect.isfunction(member) and is_ours(member)
            if not name.startswith("_") or (is_special and name not in _IMPLIED):
                yield name, member


def public_modules(without=()):
    yield vk
    for found in pkgutil.walk_packages(vk.__path__, "vkarray."):
        if "._" not in found.name and found.name.removeprefix("vkarray.") not in without:
            yield importlib.import_module(found.name)


def _python_names(without):
    described = {}
    for module in public_modules(without):
        for name in getattr(module, "__all__", None) or dir(module):
            if name.startswith("_"):
                continue
            value, path = getattr(module, name), f"vk{module.__name__[7:]}.{name}"
            described[path] = signature(value)
            if isinstance(value, type) and path != "vk.ndarray":
                described |= {f"{path}.{key}": signature(x) for key, x in members(value)}
    return described


def current(without=()):
    """Each public name, with its signature or an empty string. `without` has modules to omit."""
    sources = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    command_line = (PACKAGE / "__main__.py").read_text("utf-8")
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    others = {
        "operator": [name for name in vk.ops.table() if name.startswith("vkarray::")],
        "variable": re.findall(r'settings\.\w+\("(VKARRAY_\w+)"', sources)
        + re.findall(r'text\("(VKARRAY_\w+)"', sources),
        "command": re.findall(r'add_parser\(\s*"([\w-]+)"', command_line),
        "flag": re.findall(r'add_argument\(\s*"([\w-]+)"', command_line),
        "extra": project["optional-dependencies"],
    }
    return _python_names(without) | {
        f"{kind} {x}": "" for kind, names in others.items() for x in names
    }


def _parameters(text):
    """The keyword, the position and the default of each parameter, or None where it has none."""
    given = ast.parse(f"def f{text}: pass").body[0].args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + given.defaults + given.kw_defaults
    for at, (each, default) in enumerate(zip(positional + given.kwonlyargs, defaults, strict=True)):
        name = None if each in given.posonlyargs else each.arg
        yield name, at if each in positional else None, default and ast.unparse(default)
    yield from ((stars, None, "") for stars, x in (("*", given.vararg), ("**", given.kwarg)) if x)


def accepts_all_calls(old, new):
    """Whether every call that suited the signature `old` means the same under `new`."""
    if old in ("", new) or not new:
        return old in ("", new)
    left = list(_parameters(new))
    had_star = ("*", None, "") in _parameters(old)
    for name, position, default in _parameters(old):
        same = [x for x in left if name in (None, x[0]) and position in (None, x[1])]
        if not same or default not in (None, same[0][2]):
            return False
        left.remove(same[0])
    return all(x is not None and not (had_star and at is not None) for _, at, x in left)


def broken(old, new):
    return [
        f"{name}{was} is " + (f"now {name}{new[name]}" if name in new else "lost")
        for name, was in old.items()
        if name not in new or not accepts_all_calls(was, new[name])
    ]


def recorded():
    lines = (line.partition("(") for line in SNAPSHOT.read_text("utf-8").splitlines())
    return {name: bracket + rest for name, bracket, rest in lines}


if __name__ == "__main__":
    names = current()
    if faults := broken(recorded(), names):
        sys.exit("\n".join(faults))
    SNAPSHOT.write_text("".join(f"{name}{names[name]}\n" for name in sorted(names)), "utf-8")
