"""Attention: the operator, and the `tiling` that chooses its shader."""
