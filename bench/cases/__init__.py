"""Each module here has `cases(small)`, which yields its cases at full or small size."""
