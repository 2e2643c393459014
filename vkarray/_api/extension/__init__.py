"""Operators from GLSL that users write: the public part of `vkarray.ops`."""
