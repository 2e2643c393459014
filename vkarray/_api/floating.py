"""Rounding, signs, classification and the parts of complex numbers."""

__all__: list[str] = []
