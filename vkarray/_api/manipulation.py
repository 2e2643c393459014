"""Manipulation functions."""

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._core.shapes import ShapeLike
from vkarray._tensor import views
from vkarray._tensor.tensor import VkTensor

__all__ = ["reshape"]


def reshape(x: TensorLike, /, shape: ShapeLike, *, copy: bool | None = None) -> VkTensor:
    """The elements of `x`, in row-major order, in another shape. One size may be -1.

    The result is a view if the strides allow one, which moves a texture to a Buffer. `copy=True`
    always copies; `copy=False` raises `ValueError` rather than copy.
    """
    return views.reshape(as_tensor("reshape", x), shape, copy)
