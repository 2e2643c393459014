"""Products and index checks of sparse matrices."""
