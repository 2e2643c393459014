"""Nested lists, tuples and dicts."""

import copy
from collections.abc import Callable
from typing import Any


def require_acyclic(op: str, value: Any) -> None:
    """Raise if a list or tuple contains itself at any depth. Call before recursing into it."""
    done: set[int] = set()
    path: set[int] = set()
    stack = [(value, False)] if isinstance(value, list | tuple) else []
    while stack:
        items, leaving = stack.pop()
        if leaving:
            path.remove(id(items))
            done.add(id(items))
        elif id(items) in path:
            raise ValueError(f"{op}: a {type(items).__name__} holds itself, so it has no shape")
        elif id(items) not in done:
            path.add(id(items))
            stack += [(items, True), *((x, False) for x in items if isinstance(x, list | tuple))]


def nested_map(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to the leaves of nested lists, tuples and dicts."""
    if isinstance(value, dict):
        mapped = {key: nested_map(function, item) for key, item in value.items()}
        if type(value) is dict:
            return mapped
        subclassed = copy.copy(value)
        for key, item in mapped.items():
            subclassed[key] = item
        return subclassed
    if not isinstance(value, list | tuple):
        return function(value)
    if hasattr(value, "_fields") and not hasattr(value, "_make"):
        return value  # a result of `scipy.stats`, which its items alone cannot rebuild
    items = [nested_map(function, item) for item in value]
    return getattr(type(value), "_make", type(value))(items)  # a named tuple has `_make`
