"""The functions of `vkarray.scipy.special`."""
