"""`vkarray.polynomial`: series in six bases, each of which is one row of a table."""
