"""Lists the public names and signatures, and compares them with tests/data/public_names.txt.

`python -m tools.public_names` adds new names to that snapshot. It fails if a name was removed or a
signature changed incompatibly, so the snapshot only grows.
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
from vkarray._scipy.modules import REEXPORTED

SNAPSHOT = Path(__file__).parent.parent / "tests" / "data" / "public_names.txt"
PACKAGE = Path(vk.__file__).parent
FROM_SCIPY = object()
# Python and dataclasses generate these, and they differ between Python versions.
_GENERATED_METHODS = {
    "__annotate__",
    "__annotate_func__",
    "__replace__",
    "__getnewargs__",
    "__new__",
}


class _UnquotedStr(str):
    __repr__ = str.__str__


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("vkarray")


def _stable_default(value):
    """A parameter's default as text that is the same in every run. Other objects become `...`."""
    if value is inspect.Parameter.empty:
        return value
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, type | np.dtype):
        return _UnquotedStr(getattr(value, "__name__", None) or value.name)
    is_plain = value is None or type(value) in (bool, int, float, str, tuple, dict)
    return _UnquotedStr(repr(value) if is_plain else "...")


def signature(value):
    """The signature without annotations. It is empty unless `value` is a callable of vkarray's."""
    if not (callable(value) and is_ours(value)):
        return ""
    if isinstance(value, type) and not is_ours(value.__init__):
        return f"({', '.join(value._fields)})" if hasattr(value, "_fields") else ""
    parameters = [
        each.replace(annotation=each.empty, default=_stable_default(each.default))
        for each in inspect.signature(value).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def members(cls):
    """Yield (name, member) for the public members and special methods that vkarray defines."""
    for owner in filter(is_ours, reversed(cls.__mro__)):
        for name, member in vars(owner).items():
            member = getattr(member, "__func__", member)
            is_special = name.endswith("__") and inspect.isfunction(member) and is_ours(member)
            if not name.startswith("_") or (is_special and name not in _GENERATED_METHODS):
                yield name, member


def public_modules(without=()):
    yield vk
    for found in pkgutil.walk_packages(vk.__path__, "vkarray."):
        if "._" not in found.name and found.name.removeprefix("vkarray.") not in without:
            yield importlib.import_module(found.name)


def contents(module, more_names=()):
    """A module's public objects by name. SciPy's own are `FROM_SCIPY`, as it may be absent."""
    reexported = REEXPORTED.get(module.__name__, ())
    names = *exported(module), *reexported, *more_names
    return {
        name: FROM_SCIPY if name in reexported else getattr(module, name)
        for name in names
        if not name.startswith("_")
    }


def exported(module):
    """A module's names. Those that `vkarray.cupy` only passes on from `vkarray` are left out."""
    if module.__name__ in ("vkarray.cupy", "vkarray.cupy.random"):
        return list(vars(module))
    return getattr(module, "__all__", None) or dir(module)


def _python_names(without):
    signatures = {}
    for module in public_modules(without):
        for name, value in contents(module).items():
            path = f"vk{module.__name__[7:]}.{name}"
            signatures[path] = signature(value)
            if isinstance(value, type) and path != "vk.ndarray":
                signatures |= {f"{path}.{key}": signature(x) for key, x in members(value)}
    return signatures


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
    args = ast.parse(f"def f{text}: pass").body[0].args
    positional = args.posonlyargs + args.args
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    for index, (each, default) in enumerate(
        zip(positional + args.kwonlyargs, defaults, strict=True)
    ):
        name = None if each in args.posonlyargs else each.arg
        yield name, index if each in positional else None, default and ast.unparse(default)
    yield from ((stars, None, "") for stars, x in (("*", args.vararg), ("**", args.kwarg)) if x)


def accepts_all_calls(old, new):
    """Whether every call that is valid for the signature `old` means the same under `new`."""
    if old in ("", new) or not new:
        return old in ("", new)
    unmatched = list(_parameters(new))
    had_star = ("*", None, "") in _parameters(old)
    for name, position, default in _parameters(old):
        matches = [x for x in unmatched if name in (None, x[0]) and position in (None, x[1])]
        if not matches or default not in (None, matches[0][2]):
            return False
        unmatched.remove(matches[0])
    return all(x is not None and not (had_star and index is not None) for _, index, x in unmatched)


def breaking_changes(old, new):
    return [
        f"{name}{old_signature} is " + (f"now {name}{new[name]}" if name in new else "lost")
        for name, old_signature in old.items()
        if name not in new or not accepts_all_calls(old_signature, new[name])
    ]


def recorded():
    """The snapshot, in the format of `current`."""
    lines = (line.partition("(") for line in SNAPSHOT.read_text("utf-8").splitlines())
    return {name: bracket + rest for name, bracket, rest in lines}


if __name__ == "__main__":
    names = current()
    if changes := breaking_changes(recorded(), names):
        sys.exit("\n".join(changes))
    SNAPSHOT.write_text("".join(f"{name}{names[name]}\n" for name in sorted(names)), "utf-8")
