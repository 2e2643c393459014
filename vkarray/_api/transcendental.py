"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions."""

__all__: list[str] = []
