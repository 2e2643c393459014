"""The functions of `vkarray.scipy.fft`."""
