"""The code behind `vkarray.scipy`, built from the public functions and from kernels of its own."""
