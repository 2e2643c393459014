"""Write docs/scipy-names.md, which says which of SciPy's public names vkarray has.

python -m tools.scipy_coverage
"""

import inspect
from importlib import import_module

import scipy

from tools import numpy_coverage, public_names
from tools.numpy_coverage import ABSENT, DEVICE

PAGE = numpy_coverage.PAGE.with_name("scipy-names.md")
REEXPORTED = "SciPy's own"

_HEADER = """\
# SciPy's names

Use this page to check whether `vkarray.scipy` has a function of SciPy's.
`python -m tools.scipy_coverage` generates it, here from SciPy {version}.

| Mark | Meaning |
|---|---|
| On the device | vkarray has it, and does its array work on the device |
| SciPy's own | a setting, an exception or a helper for a few parameters, which vkarray passes on as it is. A function of this kind needs SciPy, and works on host arrays |
| Absent | the name is an `AttributeError`. Call SciPy's on a host copy, `numpy.asarray(x)` |
"""  # noqa: E501


def sections() -> list[str]:
    """The modules of SciPy that vkarray has a counterpart of, such as "scipy.fft"."""
    found = public_names.public_modules(without=("dask", "einops"))
    return [x.__name__[8:] for x in found if x.__name__.startswith("vkarray.scipy.")]


def mark(section: str, name: str) -> str:
    ours = getattr(import_module(f"vkarray.{section}"), name, None)
    if ours is None:
        return ABSENT
    return REEXPORTED if ours is getattr(import_module(section), name) else DEVICE


def names(section: str) -> list[str]:
    """SciPy's public names, without its deprecated submodules and others that vkarray lacks."""
    theirs = import_module(section)
    return [
        name
        for name in numpy_coverage.names(theirs)
        if not inspect.ismodule(getattr(theirs, name)) or mark(section, name) != ABSENT
    ]


def page() -> str:
    parts = [_HEADER.format(version=scipy.__version__)]
    for section in sections():
        parts.append(f"## {section}\n")
        marks = {name: mark(section, name) for name in names(section)}
        for category in (DEVICE, REEXPORTED, ABSENT):
            found = [f"`{name}`" for name in marks if marks[name] == category]
            parts += numpy_coverage.paragraph(category, found)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
