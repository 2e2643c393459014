"""Write docs/numpy.md, which says where each of NumPy's public names runs.

python -m tools.numpy_coverage
"""

import operator
import textwrap
from pathlib import Path

import numpy as np

import vkarray as vk

PAGE = Path(__file__).resolve().parent.parent / "docs" / "numpy.md"
SECTIONS = (
    *("", "ndarray", "linalg", "fft", "random", "random.Generator", "emath"),
    *("polynomial", "polynomial.polynomial", "lib.stride_tricks"),
)
DEVICE, REEXPORTED, HOST, ABSENT = "On the device", "NumPy's own", "Through the host", "Absent"
TRANSFER = "To or from the host"
# vkarray has these, but they find eigenvalues with NumPy.
_USE_HOST_EIGENVALUES = {"linalg.eig", "linalg.eigvals", "roots", "polynomial.polynomial.polyroots"}
# These work on files, buffers or Python code, so their values have to pass through the host.
_TRANSFERS = {
    *("frombuffer", "fromfile", "fromiter", "fromstring", "genfromtxt", "load", "loadtxt"),
    *("save", "savetxt", "savez", "savez_compressed", "testing", "vectorize"),
}
_MISSING = object()

_HEADER = """\
# NumPy's names

Use this page to check whether vkarray has a NumPy function, and whether it runs on the device.
`python -m tools.numpy_coverage` generates it, here from NumPy {version}.
[differences.md](differences.md) lists where results differ.

| Mark | Meaning |
|---|---|
| On the device | vkarray has it, and does its array work on the device. NumPy's function calls it for a tensor |
| NumPy's own | a type, constant or setting that vkarray passes on as it is |
| To or from the host | vkarray has it, and moves values to or from a file, a buffer or Python code. That is not counted as a fall-back |
| Through the host | NumPy computes it on host copies, as `VKARRAY_HOST_FALLBACK` allows. Call those marked \\* as `numpy.name(x)`, since vkarray lacks the name |
| Absent | `vk.name` is an `AttributeError` |
"""  # noqa: E501


def _find(root: object, path: str) -> object:
    try:
        return operator.attrgetter(path)(root) if path else root
    except AttributeError:
        return _MISSING


def mark(path: str) -> str:
    """The category of one of NumPy's names, such as "linalg.eig"."""
    theirs, ours = _find(np, path), _find(vk, path)
    if ours is _MISSING:
        dispatches = isinstance(theirs, np.ufunc | type(np.sum))
        return HOST if dispatches else ABSENT
    if path in _TRANSFERS:
        return TRANSFER
    return HOST if path in _USE_HOST_EIGENVALUES else REEXPORTED if ours is theirs else DEVICE


def names(owner: object) -> list[str]:
    listed = getattr(owner, "__all__", None) or dir(owner)
    return sorted((name for name in listed if not name.startswith("_")), key=str.lower)


def paragraph(category: str, entries: list[str]) -> list[str]:
    """The paragraph that lists a category's entries, or nothing if it has none."""
    text = f"**{category} ({len(entries)}):** {', '.join(entries)}"
    return [textwrap.fill(text, 100) + "\n"] if entries else []


def page() -> str:
    parts = [_HEADER.format(version=np.__version__)]
    for section in SECTIONS:
        prefix = section and f"{section}."
        parts.append(f"## {f'numpy.{section}'.rstrip('.')}\n")
        for category in (DEVICE, REEXPORTED, TRANSFER, HOST, ABSENT):
            found = [
                f"`{name}`" + "\\*" * (category == HOST and _find(vk, prefix + name) is _MISSING)
                for name in names(_find(np, section))
                if mark(prefix + name) == category
            ]
            parts += paragraph(category, found)
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
