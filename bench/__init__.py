"""vkarray beside PyTorch, CuPy and NumPy. Run `python -m bench --help`."""
