"""The functions of `vkarray.scipy.spatial`."""
