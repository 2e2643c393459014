"""The functions of `vkarray.scipy.ndimage`."""
