"""The layers of `vkarray.nn` that are small enough for one module each."""
