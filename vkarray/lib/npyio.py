"""What `vk.load` gives for an .npz file."""

from vkarray._api.numpy.files import NpzFile

__all__ = ["NpzFile"]
