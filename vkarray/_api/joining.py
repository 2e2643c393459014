"""Manipulation functions that copy: joining, repeating and rolling."""

__all__: list[str] = []
