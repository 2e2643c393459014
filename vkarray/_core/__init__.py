"""Dtypes, shapes, errors and settings: everything that needs no device."""
