"""The API reference as Markdown, a page for each public module.

It inspects the imported objects rather than their source. Ufuncs, polynomial functions and many
methods are generated at import, so a static tool would find no docstring or signature for them.
"""

import enum
import functools
import inspect
import re
from importlib import import_module

import vkarray as vk
from tools.public_names import FROM_SCIPY, contents, is_ours, members, public_modules, signature

# The modules from which vkarray re-exports names.
_NUMPY_MODULES = ("numpy", "numpy.lib", "numpy.linalg", "numpy.random", "numpy.typing")
# Users get instances of these from functions, so their constructors are not shown.
_NOT_CONSTRUCTED = (
    "Array",
    "Device",
    "Elementwise",
    "Int4Weight",
    "Number",
    "Operator",
    "Passes",
    "ufunc",
)
_SHOWN_ELSEWHERE = ("__init__", "__call__")
_MISSING = object()


@functools.cache
def modules():
    return tuple(public_modules())


def short_name(module):
    return "vk" + module.__name__.removeprefix("vkarray")


def _sorted_contents(module):
    # The module's `__getattr__` imports these lazily, so `dir` does not list them.
    lazy = re.findall(r"^ +from \S+ import (\w+) as \1$", inspect.getsource(module), re.MULTILINE)
    return dict(sorted(contents(module, lazy).items(), key=lambda x: (x[0].lower(), x[0])))


def _numpy_name(name, value):
    if not is_ours(value):
        for module in _NUMPY_MODULES:
            if getattr(import_module(module), name, _MISSING) is value:
                return f"{module}.{name}"
    return None


def _docstring(path, value):
    doc = inspect.getdoc(value)
    if not doc:
        raise ValueError(f"{path} has no docstring")
    return "\n\n".join(map(_paragraph_markdown, doc.split("\n\n")))


def _paragraph_markdown(text):
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    # Markdown would take the stars of `a * b * c` for emphasis, and `<name>` for a tag.
    spans = re.split(r"(`[^`]*`)", text)
    spans[::2] = (part.replace("*", r"\*").replace("<", "&lt;") for part in spans[::2])
    return "".join(spans)


def _signature_block(name, value):
    parameters = re.sub(r"^\((self|cls)\b(, /)?(, )?", "(", signature(value))
    return [f"```python\n{name}{parameters}\n```"] if parameters else []


def _members(path, cls):
    """Methods and properties get entries. Constants and Python's special methods get a line."""
    found = dict(members(cls))
    if special := [
        f"`{name}`" for name in found if name[0] == "_" and name not in _SHOWN_ELSEWHERE
    ]:
        yield f"Special methods: {', '.join(special)}."
    for name, member in sorted(found.items()):
        anchor = f"{path}.{name.strip('_')}"
        if name.startswith("_") and name != "__call__":
            continue
        yield f"### `{cls.__name__}.{name}` {{#{anchor}}}"
        if isinstance(member, enum.Enum):
            yield f"Equal to `{member.value!r}`."
        elif member is None or isinstance(member, int | str):
            yield f"The constant `{member!r}`."
        else:
            yield from _signature_block(name, member)
            yield _docstring(anchor, getattr(cls, name) if inspect.isfunction(member) else member)


def _entry(path, value, classes):
    name = path.rpartition(".")[2]
    yield f"## `{name}` {{#{path}}}"
    if value is FROM_SCIPY:
        yield f"SciPy's own `{path.removeprefix('vk.')}`, which needs SciPy and runs on the host."
    elif numpy_name := _numpy_name(name, value):
        yield f"NumPy's own `{numpy_name}`."
    elif inspect.ismodule(value):
        summary = inspect.getdoc(value).splitlines()[0]
        yield f"The module [`{short_name(value)}`]({value.__name__}.md). {summary}"
    elif value is vk.typing.ArrayLike:
        yield "What a function takes for a tensor: a tensor, an array, a sequence or a number."
    elif not isinstance(value, type):
        yield from _signature_block(name, value)
        yield _docstring(path, value)
        if isinstance(value, vk.ufunc):
            yield "It is a [`ufunc`](vkarray.md#vk.ufunc)."
    elif value in classes:
        yield f"Another name for {classes[value]}."
    else:
        module = path.rpartition(".")[0].replace("vk", "vkarray", 1)
        classes[value] = f"[`{path}`]({module}.md#{path})"
        if name not in _NOT_CONSTRUCTED:
            yield from _signature_block(name, value)
        yield _docstring(path, value)
        yield from _members(path, value)


def pages():
    """Each public module with its page. A name without a docstring is a `ValueError`."""
    classes = {}
    for module in modules():
        prefix = short_name(module)
        parts = [f"# `{prefix}`", _docstring(prefix, module)]
        # Visit classes under their own names first, so that their aliases link to those entries.
        values = _sorted_contents(module)
        canonical = [x for x in values if isinstance(values[x], type) and values[x].__name__ == x]
        entries = {
            name: list(_entry(f"{prefix}.{name}", values[name], classes))
            for name in dict.fromkeys([*canonical, *values])
        }
        yield module, "\n\n".join(parts + [part for name in values for part in entries[name]])
