"""Filters that slide a window over an image, for `vkarray.scipy.ndimage`."""
