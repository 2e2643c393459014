"""Bitwise and logical functions."""

__all__: list[str] = []
