"""`python -m vkarray run`: runs an unedited NumPy, SciPy or CuPy script on vkarray."""
