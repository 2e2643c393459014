"""The functions of `vkarray.scipy.sparse`."""
