"""The functions of `vkarray.scipy.linalg`."""
