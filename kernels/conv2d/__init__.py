"""Two-dimensional convolution: its operators, the packing of a weight, and the launches."""
