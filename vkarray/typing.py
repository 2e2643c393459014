"""The names of `numpy.typing`, for annotations. `NDArray[float32]` is a tensor of any dtype."""

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike as ArrayLike
from vkarray._tensor.tensor import VkTensor as NDArray

__all__ = ["ArrayLike", "DTypeLike", "NDArray"]
