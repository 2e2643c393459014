"""Importing this module lets einops's top-level functions take tensors."""

from vkarray._api import einops as _backend  # noqa: F401
