"""Reading and writing through masks and arrays of indices."""
