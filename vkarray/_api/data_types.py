"""Data type functions."""

from numpy.typing import DTypeLike

from vkarray._api.arguments import TensorLike, as_tensor
from vkarray._runtime.device import DeviceLike
from vkarray._tensor.tensor import VkTensor

__all__ = ["astype"]


def astype(
    x: TensorLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> VkTensor:
    """The values of `x` in another dtype. With `copy=False`, `x` itself if nothing changes.

    Floats are cut toward zero to become integers, and integers wrap. A complex number loses its
    imaginary part to become real.
    """
    x = as_tensor("astype", x)
    moved = x if device is None else x.to_device(device)
    return moved.astype(dtype, copy=copy and moved is x)
