"""What `vkarray.linalg` exports."""
