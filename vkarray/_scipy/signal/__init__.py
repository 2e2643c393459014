"""The functions of `vkarray.scipy.signal`."""
