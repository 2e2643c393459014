"""Batch and layer normalisation."""

__all__: list[str] = []
