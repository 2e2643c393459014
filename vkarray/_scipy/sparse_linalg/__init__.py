"""The functions of `vkarray.scipy.sparse.linalg`."""
